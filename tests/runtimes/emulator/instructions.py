"""Carries out one instruction, given as assembly text."""

import ctypes
import re
from functools import cache

import numpy as np

from .arithmetic import OPERATIONS, OTHER_KINDS, compare, convert
from .wave import EXEC, VCC, dtype_of, lanes_of

_ONLY_TIMING = r"s_(waitcnt|delay|clause|nop|set_inst|sendmsg|setprio)|buffer_gl"
_KEEPS_THE_CONDITION = ("mov", "mul", "mul_hi", "sext", "cselect", "clz", "ctz", "brev")


def execute(wave, text):
    """The two halves of a dual instruction both read before either writes."""
    if not re.match(_ONLY_TIMING, text):
        results = [_results(wave, *_parse(half)) for half in text.split(" :: ")]
        for operand, values in (result for own in results for result in own):
            wave.write(operand, values)


@cache
def _parse(text):
    mnemonic, _, rest = re.sub(r"_dual|_e32|_e64", "", text).partition(" ")
    *operands, last = rest.split(", ")
    last, _, modifiers = last.partition(" ")
    if re.search(r"\.[lh]\b", rest):  # the operands say which half they mean
        modifiers = re.sub(r"op_sel:\S+", "", modifiers).strip()
    unit, _, name = mnemonic.partition("_")
    kinds = re.findall(r"_([biuf]\d+)(?=_|$)", name) or ["b32"]
    return unit, re.sub(r"_[biuf]\d+(?=_|$)", "", name), kinds, [*operands, last], modifiers


def _results(wave, unit, name, kinds, operands, modifiers):
    """Each operand to write, with its values."""
    if name.startswith(("load", "store")):
        return _access(wave, unit, name, kinds[-1], operands, modifiers)
    if "branch" in name:
        tested = {
            "scc": wave.condition,
            "vcc": wave.scalars[VCC],
            "exe": wave.scalars[EXEC],
        }
        if name == "branch" or bool(tested[name[8:11]]) == name.endswith(("1", "nz")):
            wave.address += 4 * ((int(operands[0]) ^ 0x8000) - 0x8000)
        return []
    if name == "getpc":
        return [(operands[0], np.full(32, wave.address, np.uint64))]
    if modifiers not in ("", "clamp") and not name.startswith("pk_"):
        raise NotImplementedError(f"{name} with {modifiers}")
    special = _scalar if unit == "s" else _vector
    found = special(wave, name, kinds, operands, modifiers)
    if found is not None:
        return found
    values = _compute(wave, name, kinds, operands)
    if unit == "s" and name not in _KEEPS_THE_CONDITION:
        wave.condition = bool(values[0])
    return [(operands[0], np.nan_to_num(values).clip(0, 1) if modifiers else values)]


def _compute(wave, name, kinds, operands):
    sources = [*operands[1:], operands[0]] if name == "fmac" else operands[1:]
    own = dict(enumerate([kinds[-1]] * len(sources)))
    own.update([(2, kinds[0])] if name == "mad" else filter(None, [OTHER_KINDS.get(name)]))
    values = OPERATIONS[name](*(wave.read(s, own[n]) for n, s in enumerate(sources)))
    return convert(values, dtype_of(kinds[0]))


def _with_carry(wave, name, a, b, carry):
    a, b = (np.int64(wave.read(operand, "u32")) for operand in (a, b))
    whole = a + b + carry if "add" in name else (b - a if "rev" in name else a - b) - carry
    return whole.astype(np.uint32), whole >> 32 != 0


def _scalar(wave, name, kinds, operands, _modifiers):
    first, *rest = operands
    if name in ("movk", "addk", "mulk") or name.startswith("cmpk"):  # of 16 bits
        number = int(rest[0], 0)
        rest = [str((number ^ 0x8000) - 0x8000 if kinds[0] == "i32" else number)]
        given = [first, *rest] if name in ("addk", "mulk") else rest
        return _results(wave, "s", name.replace("k", "", 1), kinds, [first, *given], "")
    if name.startswith("cmp_"):
        wave.condition = compare(name[4:], *(wave.read(o, kinds[0]) for o in operands))[0]
        return []
    if name.startswith("bitcmp"):
        value, bit = (int(wave.read(operand, "u32")[0]) for operand in operands)
        wave.condition = value >> bit % 32 & 1 == int(name[-1])
        return []
    if name in ("add", "sub", "addc", "subb"):
        value, carry = _with_carry(wave, name, *rest, len(name) == 4 and wave.condition)
        wave.condition = carry[0]
        return [(first, value)]
    if name == "cselect":
        return [(first, wave.read(rest[not wave.condition], kinds[0]))]
    if name == "bfe":
        bits = int(kinds[0][1:])
        field = int(wave.read(rest[1], "u32")[0])
        unused = max(bits - (field >> 16 & 127), 0)
        value = wave.read(rest[0], kinds[0]) >> field % bits << unused >> unused
        wave.condition = bool(value[0])
        return [(first, value)]
    if name.endswith("_saveexec"):
        mask = _compute(wave, name.removesuffix("_saveexec"), kinds, [*operands, "exec_lo"])
        return [(first, wave.read("exec_lo", "b32")), ("exec_lo", mask)]
    return None


def _vector(wave, name, kinds, operands, modifiers):
    first, *rest = operands
    if name.startswith("cmp"):
        truth = compare(
            name.partition("_")[2], *(wave.read(o, kinds[0]) for o in operands[-2:])
        )
        return [("exec_lo" if name.startswith("cmpx") else first, truth)]
    if name == "cndmask":
        unset, given, mask = [*rest, "vcc_lo"][:3]
        kind = kinds[0].replace("b", "f")  # a source may be negated
        chosen = lanes_of(wave.read(mask, "u32"))
        return [(first, np.where(chosen, wave.read(given, kind), wave.read(unset, kind)))]
    if "_co" in name:
        carry = lanes_of(wave.read(rest[3], "u32")) if name.endswith("_ci") else 0
        return list(zip(operands, _with_carry(wave, name, *rest[1:3], carry), strict=False))
    if name == "mad" and kinds[0].endswith("64"):
        return [(first, _compute(wave, name, kinds, rest))]
    if name == "readfirstlane":
        return [(first, np.full(32, wave.read(rest[0], "u32")[wave.active.argmax()]))]
    if name.startswith("cvt_ubyte"):
        return [(first, np.float32(wave.read(rest[0], "u32") >> 8 * int(name[-1]) & 255))]
    if name.startswith("pk_"):
        if modifiers not in ("", "op_sel_hi:[1,0]", "op_sel_hi:[0,1]"):
            raise NotImplementedError(f"{name} with {modifiers}")
        is_high = [digit == "1" for digit in re.findall(r"\d", modifiers or "11")]
        words, dtype = [wave.read(source, "u32") for source in rest], dtype_of(kinds[0])
        low, high = (
            OPERATIONS[name[3:]](
                *((w >> 16 * h).astype(dtype) for w, h in zip(words, picks, strict=True))
            )
            for picks in ([0, 0], is_high)
        )
        return [(first, np.stack([low, high], 1).view(np.uint32))]
    return None


def _access(wave, unit, name, kind, operands, modifiers):
    """The runtime's buffers are in this process's memory."""
    size, is_load = int(kind[1:]) // 8, name.startswith("load")
    data, place, base = operands if is_load else (operands[1], operands[0], operands[2])
    if unit == "s":
        place, base = base, place
    elif unit != "global":
        raise NotImplementedError(f"{unit} memory")
    starts = (
        wave.read(place, "u64")
        if base == "off"
        else wave.read(base, "u64") + wave.read(place, "u32")
    )
    offset = sum(int(n, 0) for n in re.findall(r"offset:(\S+)", modifiers))
    lanes = [0] if unit == "s" else np.flatnonzero(wave.active)
    memory = [(ctypes.c_uint8 * size).from_address(int(starts[n]) + offset) for n in lanes]
    if not is_load:
        first = int(re.findall(r"\d+", data)[0])
        rows = (
            wave.vectors[first : first + 4].T.copy().view(np.uint8)[:, 2 * ("hi" in name) :]
        )
        for lane, cells in zip(lanes, memory, strict=True):
            cells[:] = rows[lane, :size]
        return []
    rows = np.zeros((32, size), np.uint8)
    rows[lanes] = np.reshape(memory, (-1, size))
    if size >= 4:
        return [(data, rows.view(np.uint32))]
    values = rows.view(dtype_of(kind))[:, 0]
    if "d16" in name:
        return [(data.partition(".")[0] + ".h" * ("hi" in name), values.astype(np.int16))]
    return [(data, values.astype(np.int32))]
