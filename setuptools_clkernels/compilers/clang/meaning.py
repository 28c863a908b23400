"""Removes undefined behaviour from LLVM IR, where OpenCL or the driver defines a result.

LLVM assumes that undefined behaviour never happens, and may delete a whole kernel for that
reason. So these edits come before any optimiser. Each one rewrites a single instruction of
clang's unoptimised IR. docs/architecture.md lists all the cases.
"""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from ..errors import UnsupportedError

# The cases that clang's own options take care of.
ARGUMENTS = (
    "-ftrivial-auto-var-init=zero",
    # A larger array stays uninitialised, because LLVM would fill it one byte at a time.
    "-ftrivial-auto-var-init-max-size=127",
    *("-Xclang", "-no-enable-noundef-analysis"),
    # `p - 1` may point outside an array, and `p + n` may lie before p when n is a size_t.
    "-fwrapv-pointer",
    "-fno-delete-null-pointer-checks",
)

_NUMBER = r"(?:i\d+|half|float|double)"
_TYPE = rf"(?P<type>{_NUMBER}|<\d+ x {_NUMBER}>)"
_VALUE = r"(?:<[^>]*>|\w+ \(.*?\)|[^ ,]+)"
_DEBUG_LOCATION = r"(?:, !dbg !\d+)?"
_POSITIVE_CONSTANT = re.compile(r"[1-9]\d*")

# An `exact` division needs no guard: it divides the difference of two pointers by a size.
_DIVISION = re.compile(
    r"(?m)^  (?P<result>%\S+) = (?P<operation>[us]div|[us]rem) (?!exact)(?P<operands>.*)"
)
_DIVISION_OPERANDS = re.compile(
    rf"{_TYPE} (?P<dividend>{_VALUE}), (?P<divisor>{_VALUE}){_DEBUG_LOCATION}"
)
_CAST = re.compile(r"(?m)^  (?P<result>%\S+) = (?P<operation>fpto[us]i) (?P<operands>.*)")
_CAST_OPERANDS = re.compile(rf"(?P<value>.*) to {_TYPE}{_DEBUG_LOCATION}")

_VARIABLE = re.compile(
    rf"(?m)^  (?P<name>%\S+) = alloca {_TYPE}, align \d+(?:,(?P<space> addrspace\(5\)))?$"
)
_VARIABLE_SET_TO_ZERO = r"\g<0>\n  store \g<type> zeroinitializer, ptr\g<space> \g<name>"
_LINE_WITH_UNDEFINED_VALUE = re.compile(
    r"(?m)^(?:  |@.* constant ).*\b(?:poison|undef)\b.*"
)
_STRING_OR_UNDEFINED_VALUE = re.compile(r'"[^"]*"|(?<= )(?P<undefined>poison|undef)\b')
_BIT_COUNT_UNDEFINED_AT_ZERO = re.compile(
    r"(?m)^(  %\S+ = call \S+ @llvm\.ct[lt]z\..*, i1) true"
)
_LOAD_OF_BOOL = re.compile(r"(?m)^(  %\S+ = load .*), !range !\d+, !noundef !\d+")
_BYTE_TO_BOOL = re.compile(r"(?m)^(  %\S+ =) trunc (i8 \S+) to i1\b")


class DriverChoices(NamedTuple):
    """How a driver behaves in the cases that OpenCL leaves to the implementation."""

    # A cast from floating point to a narrower integer goes through one of this many bits.
    narrowest_cast: int = 0
    casts_bytes_as_signed: bool = False  # whether that integer is signed even for a uchar
    sets_all_bits_on_division_by_zero: bool = False  # if false, it divides by one instead


def remove_undefined_behaviour(choices: DriverChoices, module: str) -> str:
    """Rewrite IR so that every division, cast and variable has a defined value.

    Raises UnsupportedError if a division or a cast has a form that we do not know.
    """
    module = guard_divisions(choices, module)
    # clang's option misses a result that is never returned, and a variable that a goto skips.
    module = _VARIABLE.sub(_VARIABLE_SET_TO_ZERO, module)
    # These values come from constants such as 1 / 0, and from lanes that a vector lacks.
    module = _LINE_WITH_UNDEFINED_VALUE.sub(_without_undefined_values, module)
    # Counting the leading or trailing zeros of 0 gives the width of the type.
    module = _BIT_COUNT_UNDEFINED_AT_ZERO.sub(r"\1 false", module)
    # A bool is true if its byte is anything but 0.
    module = _LOAD_OF_BOOL.sub(r"\1", module)
    module = _BYTE_TO_BOOL.sub(r"\1 icmp ne \2, 0", module)
    return define_casts(choices, module)


def guard_divisions(choices: DriverChoices, module: str) -> str:
    """Rewrite IR so that every integer division has a defined result, even a division by 0."""
    return _DIVISION.sub(partial(_guarded_division, choices), module)


def define_casts(choices: DriverChoices, module: str) -> str:
    """Rewrite IR so that every cast from floating point to an integer has a defined result."""
    return _CAST.sub(partial(_defined_cast, choices), module)


def _guarded_division(choices: DriverChoices, division: re.Match[str]) -> str:
    """Rewrite one division so that its divisor is never 0, nor -1, which can overflow.

    The new code divides by 1 in those cases, and then corrects the result.
    """
    result, operation = division.group("result", "operation")
    operands = _operands(_DIVISION_OPERANDS, division)
    kind, dividend, divisor = operands.group("type", "dividend", "divisor")
    if _POSITIVE_CONSTANT.fullmatch(divisor):
        return division[0]
    new = _new_name(division)
    boolean = _with_bits(kind, 1)
    zero = _constant(kind, 0)
    one = _constant(kind, 1)
    minus_one = _constant(kind, -1)

    def select(condition: str, if_true: str, if_false: str) -> str:
        return f"select {boolean} {condition}, {kind} {if_true}, {kind} {if_false}"

    is_zero = f"{new}.zero"
    is_minus_one = f"{new}.minus"
    is_unsafe = is_zero
    lines = [f"{is_zero} = icmp eq {kind} {divisor}, {zero}"]
    if operation in ("sdiv", "srem"):
        is_unsafe = f"{new}.unsafe"
        lines.append(f"{is_minus_one} = icmp eq {kind} {divisor}, {minus_one}")
        lines.append(f"{is_unsafe} = or {boolean} {is_zero}, {is_minus_one}")
    lines.append(f"{new}.divisor = {select(is_unsafe, one, divisor)}")
    lines.append(f"{new} = {operation} {kind} {dividend}, {new}.divisor")
    value = new
    if operation == "sdiv":
        negated = f"{new}.negated"
        value = f"{new}.signed"
        lines.append(f"{negated} = sub {kind} {zero}, {dividend}")
        lines.append(f"{value} = {select(is_minus_one, negated, new)}")
    value_for_zero = minus_one if choices.sets_all_bits_on_division_by_zero else value
    lines.append(f"{result} = {select(is_zero, value_for_zero, value)}")
    return "  " + "\n  ".join(lines)


def _defined_cast(choices: DriverChoices, cast: re.Match[str]) -> str:
    """Rewrite one cast so that it has a result for every floating-point value.

    As in drivers, a value out of range gives the hardware's result, or 0 if it is a constant.
    """
    result, operation = cast.group("result", "operation")
    value, kind = _operands(_CAST_OPERANDS, cast).group("value", "type")
    new = _new_name(cast)
    bits = int(re.findall(r"i(\d+)", kind)[0])
    if bits >= choices.narrowest_cast:
        return f"  {new} = {operation} {value} to {kind}\n  {result} = freeze {kind} {new}"
    wide = _with_bits(kind, choices.narrowest_cast)
    if choices.casts_bytes_as_signed and bits == 8:
        operation = "fptosi"
    return (
        f"  {new} = {operation} {value} to {wide}\n"
        f"  {new}.fixed = freeze {wide} {new}\n"
        f"  {result} = trunc {wide} {new}.fixed to {kind}"
    )


def _without_undefined_values(line: re.Match[str]) -> str:
    """Replace `poison` and `undef` with zero in one line of IR, except inside strings."""

    def replace(found: re.Match[str]) -> str:
        return "zeroinitializer" if found["undefined"] else found[0]

    return _STRING_OR_UNDEFINED_VALUE.sub(replace, line[0])


def _operands(form: re.Pattern[str], instruction: re.Match[str]) -> re.Match[str]:
    """Parse an instruction's operands. Raises UnsupportedError if they do not match `form`."""
    operands = form.fullmatch(instruction["operands"])
    if not operands:
        raise UnsupportedError(
            f"clang wrote this in an unknown form: {instruction[0]:.120}"
        )
    return operands


def _new_name(instruction: re.Match[str]) -> str:
    """Return an unused name for a value that is added in place of an instruction.

    The instruction's position makes the name unique within one pass over the module.
    The module's length makes it differ from the names of other passes.
    """
    return f"%__clkernels.{len(instruction.string)}.{instruction.start()}"


def _with_bits(kind: str, bits: int) -> str:
    """Change the width of an integer type, or of the elements of an integer vector type."""
    return re.sub(r"i\d+", f"i{bits}", kind)


def _constant(kind: str, number: int) -> str:
    """Spell a constant of an integer type. A vector gets the number in every lane."""
    element = kind.rstrip(">").rpartition(" ")[2]
    return str(number) if element == kind else f"splat ({element} {number})"
