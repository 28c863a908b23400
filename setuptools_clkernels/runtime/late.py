"""Reads the values of late defines from a caller's program, and writes them into code.

A late define is a macro whose number is set when the code is loaded. Each place that sets
one, a `-D` or a `#define` line, is a *slot*. Slots are numbered with the options first.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import re
import struct
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .options import Options

_INTEGER = r"(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]{0,19})([uU]?[lL]?|[lL][uU])"
_REAL = (
    r"((?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+"
    r"|0[xX](?:[0-9a-fA-F]+\.?[0-9a-fA-F]*|\.[0-9a-fA-F]+)[pP][-+]?[0-9]+)([fF]?)"
)
# `#define NAME value`, with groups for the name and the value.
DEFINE_LINE = r"#[ \t]*define[ \t]+(\w+)[ \t]+([-+(\w.)]+)[ \t]*(?=/[/*]|\n|\Z)"
_LONGEST_LITERAL = 100
_VALUE_BITS = {"int": 31, "uint": 32, "long": 63, "ulong": 64}  # in C's order of trial

Slot = tuple[str, str]  # a macro's name, and its value as it is spelled


class Value(NamedTuple):
    """A number as a compiler understands it."""

    type: str  # in OpenCL C
    bits: int


def take_from_options(
    options: Options, names: Collection[str]
) -> tuple[Options, list[Slot]]:
    """Return the options without the values of the macros `names`, and those values."""
    slots = [(name, value) for name, value in options.defines if name in names]
    defines = tuple(
        (name, "" if name in names else value) for name, value in options.defines
    )
    return options._replace(defines=defines), slots


def take_from_text(text: str, names: Collection[str]) -> tuple[str, list[Slot]]:
    """Return the text without the values in its `#define` lines for `names`, and those values."""
    if not any(name in text for name in names):
        return text, []
    pieces = []
    slots = []
    position = 0
    for line in re.finditer(DEFINE_LINE, text):
        if line[1] in names:
            slots.append((line[1], line[2]))
            pieces.append(text[position : line.start(2)])
            position = line.end(2)
    # No source has a NUL, so the result cannot be mistaken for another text.
    return "\0".join([*pieces, text[position:]]), slots


def value_of(literal: str) -> Value | None:
    """Parse a number, which may have a sign and brackets. Returns None for anything else."""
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
    """Give an integer literal the first type that its spelling allows and that can hold it."""
    base = 10
    if digits.startswith("0"):
        base = 16 if "x" in digits.lower() else 8
    number = int(digits, base)
    for name, bits in _VALUE_BITS.items():
        is_unsigned = name.startswith("u")
        if "u" in suffix and not is_unsigned:
            continue
        if "u" not in suffix and is_unsigned and base == 10:
            continue
        if "l" in suffix and "long" not in name:
            continue
        if number < 2**bits:
            return Value(name, sign * number % 2**64)
    return None


def _real(sign: int, digits: str, *, is_float: bool) -> Value | None:
    try:
        number = sign * (float.fromhex(digits) if "x" in digits.lower() else float(digits))
        data = struct.pack("<f" if is_float else "<d", number)
    except OverflowError:
        return None
    # Python rounds to a double first, and a compiler straight to a float. The two can
    # differ only if the double lies halfway between two floats, or the float is subnormal.
    as_double = int.from_bytes(struct.pack("<d", number), "little")
    is_halfway = as_double % 2**29 == 2**28
    if is_float and (is_halfway or 0 < abs(number) < 2**-126):
        return None
    return Value("float" if is_float else "double", int.from_bytes(data, "little"))


def marker(number: int) -> int:
    """Return the 64 bits that an artifact holds in place of the value of slot `number`."""
    return 0x5C1E_A7ED_B175_0000 + number


def encoded(bits: int, *, is_text: bool) -> bytes:
    """Spell 64 bits as they stand in a binary, or in PTX, which is text."""
    return str(bits).encode() if is_text else bits.to_bytes(8, "little")


def mismatch(
    types: Mapping[str, str], built: Sequence[Slot], given: Sequence[Slot]
) -> str | None:
    """Say why code that was built with the values `built` cannot serve the values `given`.

    `types` has the C type of each slot that the loader can set in that code, by number.
    """
    for number, ((name, old), (_, new)) in enumerate(zip(built, given, strict=True)):
        if wanted := types.get(str(number)):
            value = value_of(new)
            if value is None or value.type != wanted:
                return f"{name} is {new}, which is no {wanted} literal"
        elif new != old:
            return built_for_another_value(name, old, new)
    return None


def built_for_another_value(name: str, built: str, given: str) -> str:
    return f"was built for {name}={built} only, not {given}"


def write_values(
    code: bytes, types: Mapping[str, str], given: Sequence[Slot], *, is_text: bool
) -> bytes:
    """Replace the marker of each slot in `types` by its value from `given`."""
    if not types:
        return code
    replacements = {}
    for number in map(int, types):
        value = value_of(given[number][1])
        assert value  # `mismatch` has checked it
        old = encoded(marker(number), is_text=is_text)
        replacements[old] = encoded(value.bits, is_text=is_text)
    # All in one pass, since a value may equal another slot's marker.
    any_marker = b"|".join(map(re.escape, replacements))
    return re.sub(any_marker, lambda found: replacements[found[0]], code)
