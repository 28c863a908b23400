"""States what OpenCL or the driver defines and LLVM does not, before any optimiser runs.

LLVM draws conclusions from what C leaves open, and may delete a whole kernel for them.
Each edit here rewrites one instruction of clang's unoptimised IR. docs/architecture.md
goes through all that LLVM leaves undefined.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..errors import UnsupportedError

# What clang can state by itself.
ARGUMENTS = (
    # A larger array is left unset, since LLVM would fill it a byte at a time.
    *("-ftrivial-auto-var-init=zero", "-ftrivial-auto-var-init-max-size=127"),
    *("-Xclang", "-no-enable-noundef-analysis"),
    # `p - 1` may point outside an array, and `p + n` lie before p for a size_t n.
    "-fwrapv-pointer",
    "-fno-delete-null-pointer-checks",
)

_NUMBER = r"(?:i\d+|half|float|double)"
_TYPE = rf"(?P<type>{_NUMBER}|<\d+ x {_NUMBER}>)"
_VALUE = r"(?:<[^>]*>|\w+ \(.*?\)|[^ ,]+)"
_END = r"(?:, !dbg !\d+)?"
_DIVISION = re.compile(rf"{_TYPE} (?P<x>{_VALUE}), (?P<y>{_VALUE}){_END}")
_CAST = re.compile(rf"(?P<value>.*) to {_TYPE}{_END}")
_VARIABLE = (
    rf"^  (?P<name>%\S+) = alloca {_TYPE}, align \d+(?:,(?P<space> addrspace\(5\)))?$"
)
_UNDEFINED = r'"[^"]*"|(?<= )(?P<word>poison|undef)\b'


class DriverChoices(NamedTuple):
    """What a driver does where OpenCL leaves it the choice."""

    narrowest_cast: int = 0  # a real becomes a smaller integer by way of these many bits
    casts_bytes_as_signed: bool = False  # on that way, even to a uchar
    sets_all_bits_on_division_by_zero: bool = False  # else it divides by one


def state_meaning(choices: DriverChoices, module: str) -> str:
    """Give each division, cast and variable in the IR a value, whatever the operands.

    Raises UnsupportedError for such an instruction in a form that it does not know.
    """
    edits: dict[str, str | Callable[[re.Match[str]], str]] = {
        # clang's flag misses a result that is never returned, and what a goto jumps past.
        _VARIABLE: r"\g<0>\n  store \g<type> zeroinitializer, ptr\g<space> \g<name>",
        # Literals such as 1 / 0, and lanes that a vector lacks.
        r"^(?:  |@.* constant ).*\b(?:poison|undef)\b.*": _without_undefined_values,
        # The zeros of 0 can be counted.
        r"^(  %\S+ = call \S+ @llvm\.ct[lt]z\..*, i1) true": r"\1 false",
        # Any byte but 0 is a true bool.
        r"^(  %\S+ = load .*), !range !\d+, !noundef !\d+": r"\1",
        r"^(  %\S+ =) trunc (i8 \S+) to i1\b": r"\1 icmp ne \2, 0",
    }
    module = guard_divisions(choices, module)
    for pattern, edit in edits.items():
        module = re.sub(pattern, edit, module, flags=re.MULTILINE)
    return define_casts(choices, module)


def guard_divisions(choices: DriverChoices, module: str) -> str:
    """Give each integer division in the IR a value, even for a divisor of zero."""
    # An exact division is that of two pointers' difference, by a size.
    division = r"(?m)^  (%\S+) = ([us]div|[us]rem) (?!exact)(.*)"
    return re.sub(division, partial(_guarded_division, choices), module)


def define_casts(choices: DriverChoices, module: str) -> str:
    """Give each cast from a real to an integer in the IR a value of its type."""
    return re.sub(
        r"(?m)^  (%\S+) = (fpto[us]i) (.*)", partial(_defined_cast, choices), module
    )


def _guarded_division(choices: DriverChoices, division: re.Match[str]) -> str:
    """Rewrite a division so that it never gets 0, or the -1 by which it overflows."""
    result, operation, new = division[1], division[2], _new_name(division)
    kind, x, y = _operands(_DIVISION, division).group("type", "x", "y")
    if re.fullmatch(r"[1-9]\d*", y):
        return division[0]
    test = _with_bits(kind, 1)
    zero, one, minus_one = (_constant(kind, number) for number in (0, 1, -1))
    unsafe, value = f"{new}.zero", new
    lines = [f"{new}.zero = icmp eq {kind} {y}, {zero}"]
    if operation in ("sdiv", "srem"):
        lines.append(f"{new}.minus = icmp eq {kind} {y}, {minus_one}")
        unsafe = f"{new}.unsafe"
        lines.append(f"{unsafe} = or {test} {new}.zero, {new}.minus")
    lines.append(f"{new}.divisor = select {test} {unsafe}, {kind} {one}, {kind} {y}")
    lines.append(f"{new} = {operation} {kind} {x}, {new}.divisor")
    if operation == "sdiv":
        lines.append(f"{new}.negated = sub {kind} {zero}, {x}")
        value = f"{new}.signed"
        lines.append(
            f"{value} = select {test} {new}.minus, {kind} {new}.negated, {kind} {new}"
        )
    by_zero = minus_one if choices.sets_all_bits_on_division_by_zero else value
    lines.append(f"{result} = select {test} {new}.zero, {kind} {by_zero}, {kind} {value}")
    return "  " + "\n  ".join(lines)


def _defined_cast(choices: DriverChoices, cast: re.Match[str]) -> str:
    """Rewrite a cast so that it has a value for every real.

    Out of range it gives what the hardware does, or for a constant 0, as drivers do.
    """
    result, operation, new = cast[1], cast[2], _new_name(cast)
    value, kind = _operands(_CAST, cast).group("value", "type")
    if (bits := int(re.findall(r"i(\d+)", kind)[0])) >= choices.narrowest_cast:
        return f"  {new} = {operation} {value} to {kind}\n  {result} = freeze {kind} {new}"
    wide = _with_bits(kind, choices.narrowest_cast)
    operation = "fptosi" if choices.casts_bytes_as_signed and bits == 8 else operation
    return (
        f"  {new} = {operation} {value} to {wide}\n"
        f"  {new}.fixed = freeze {wide} {new}\n"
        f"  {result} = trunc {wide} {new}.fixed to {kind}"
    )


def _without_undefined_values(line: re.Match[str]) -> str:
    return re.sub(_UNDEFINED, lambda m: "zeroinitializer" if m["word"] else m[0], line[0])


def _operands(form: re.Pattern[str], instruction: re.Match[str]) -> re.Match[str]:
    if not (operands := form.fullmatch(instruction[3])):
        raise UnsupportedError(
            f"clang wrote this in an unknown form: {instruction[0]:.120}"
        )
    return operands


def _new_name(instruction: re.Match[str]) -> str:
    """Make a name for a new value.

    The place keeps it apart from this edit's other names, and the length from others'.
    """
    return f"%__clkernels.{len(instruction.string)}.{instruction.start()}"


def _with_bits(kind: str, bits: int) -> str:
    return re.sub(r"i\d+", f"i{bits}", kind)


def _constant(kind: str, number: int) -> str:
    element = kind.rstrip(">").rpartition(" ")[2]
    return str(number) if element == kind else f"splat ({element} {number})"
