"""Writes the values of late defines into an artifact, when it is loaded.

Each place that sets such a macro is a *slot*. Programs that are equal once their slots
are blanked out can share an artifact. The plugin has the other half of this.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import re
import struct
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .options import Options

PLACEHOLDER = "__clkernels_late_"  # and the slot's number

_INTEGER = r"(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]{0,19})([uU]?[lL]?|[lL][uU])"
_REAL = (
    r"((?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+"
    r"|0[xX](?:[0-9a-fA-F]+\.?[0-9a-fA-F]*|\.[0-9a-fA-F]+)[pP][-+]?[0-9]+)([fF]?)"
)
_LONGEST_LITERAL = 100
_INTEGER_BITS = {"int": 31, "uint": 32, "long": 63, "ulong": 64}


Slot = tuple[str, str]  # a macro's name, and its value as it is spelled


class Blanked(NamedTuple):
    text: str
    options: Options
    slots: list[Slot]  # those of the options first


class Value(NamedTuple):
    type: str  # in OpenCL C
    bits: int


def blank_out(text: str, options: Options, names: Collection[str]) -> Blanked:
    """Put a placeholder wherever the options, or a line of `text`, set one of `names`."""
    slots: list[Slot] = []

    def blank(name: str, literal: str) -> str:
        slots.append((name, literal))
        return f"{PLACEHOLDER}{len(slots) - 1}"

    defines = tuple((n, blank(n, v) if n in names else v) for n, v in options.defines)
    if present := [name for name in names if name in text]:
        text = re.sub(
            rf"#[ \t]*define[ \t]+({'|'.join(present)})[ \t]+([-+(\w.)]+)[ \t]*(?=/[/*]|\n|\Z)",
            lambda line: f"#define {line[1]} {blank(line[1], line[2])} ",
            text,
        )
    return Blanked(text, options._replace(defines=defines), slots)


def value_of(literal: str) -> Value | None:
    """Work out what a number means to a compiler. It may have a sign, and brackets around it."""
    if literal.startswith("(") and literal.endswith(")"):
        literal = literal[1:-1]
    sign = -1 if literal.startswith("-") else 1
    digits = literal[1:] if literal.startswith(("-", "+")) else literal
    if len(digits) > _LONGEST_LITERAL:
        return None
    if match := re.fullmatch(_INTEGER, digits):
        return _integer(sign, match[1], match[2].lower())
    if match := re.fullmatch(_REAL, digits):
        return _real(sign, match[1], is_float=bool(match[2]))
    return None


def _integer(sign: int, digits: str, suffix: str) -> Value | None:
    base = 16 if "x" in digits.lower() else 8 if digits.startswith("0") else 10
    number = int(digits, base)
    # The first type that holds it, of those that its spelling allows.
    for name, bits in _INTEGER_BITS.items():
        is_unsigned = name.startswith("u")
        is_allowed = is_unsigned if "u" in suffix else base != 10 or not is_unsigned
        if is_allowed and ("l" not in suffix or "long" in name) and number < 2**bits:
            return Value(name, sign * number % 2**64)
    return None


def _real(sign: int, digits: str, *, is_float: bool) -> Value | None:
    try:
        number = sign * (float.fromhex(digits) if "x" in digits.lower() else float(digits))
        packed = struct.pack("<f" if is_float else "<d", number)
    except OverflowError:
        return None
    as_double = int.from_bytes(struct.pack("<d", number), "little")
    # Rounding first to a double and then to a float goes wrong only at a tie.
    if is_float and (as_double % 2**29 == 2**28 or 0 < abs(number) < 2**-126):
        return None
    return Value("float" if is_float else "double", int.from_bytes(packed, "little"))


def marker(number: int) -> int:
    """Return the 64 bits that an artifact holds in place of a slot's value."""
    return 0x5C1E_A7ED_B175_0000 + number


def encoded(bits: int, *, as_text: bool) -> bytes:
    """Spell 64 bits as they stand in PTX, which is text, or in a binary."""
    return str(bits).encode() if as_text else bits.to_bytes(8, "little")


def obstacle(
    types: Mapping[str, str], built: Sequence[Slot], given: Sequence[Slot]
) -> str | None:
    """Say why an artifact cannot serve `given`. `types` has its late slots, by number."""
    for number, ((name, old), (_, new)) in enumerate(zip(built, given, strict=True)):
        if wanted := types.get(str(number)):
            value = value_of(new)
            if value is None or value.type != wanted:
                return f"{name} is {new}, which is no {wanted} literal"
        elif new != old:
            return f"was built for {name}={old} only, not {new}"
    return None


def bind(code: bytes, types: Mapping[str, str], given: Sequence[Slot], kind: str) -> bytes:
    """Write the values into code of the format `kind`."""
    parts = [code]
    for number in map(int, types):
        value = value_of(given[number][1])
        assert value  # there was no obstacle
        old, new = (encoded(n, as_text=kind == "ptx") for n in (marker(number), value.bits))
        # Values stay apart from the code until the end, as one may equal a marker.
        for place in range(0, len(parts), 2):
            before, marked, after = parts[place].partition(old)
            if marked:
                parts[place : place + 1] = before, new, after
                break
    return b"".join(parts)
