"""Compiles each late define as a call of a function that reads a word set by the loader.

A call is not a constant expression, so clang itself refuses most uses that need a constant.
`constant_use` finds the few such uses that clang accepts.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ..runtime.expansion.directives import LITERAL
from ..runtime.late import marker
from .slots import FUNCTION, function_name

# With a slot's number appended, this names the 64-bit word that the loader sets.
BITS = "__clkernels_bits_"


class _PtxType(NamedTuple):
    """A scalar type, as inline PTX assembly names it."""

    suffix: str  # of the load instruction
    constraint: str  # the letter that selects a register of this type


_PTX_TYPES = {
    "int": _PtxType("u32", "r"),
    "uint": _PtxType("u32", "r"),
    "long": _PtxType("u64", "l"),
    "ulong": _PtxType("u64", "l"),
    "float": _PtxType("f32", "f"),
    "double": _PtxType("f64", "d"),
}
# How to read a floating-point value from the word that `p` points to.
_READ_AS_REAL = {
    "float": "__builtin_astype((uint)*p, float)",
    "double": "__builtin_astype(*p, double)",
}

# Intel's compiler copies a small table into registers. A table of this many words, or more,
# stays in memory.
_INTEL_TABLE_WORDS = 64
# How to convert `__word` to each type, with `__zero` added so that no use sees the bare word.
_INTEL_CONVERSIONS = {
    "int": "as_int((uint)__word + __zero)",
    "uint": "(uint)__word + __zero",
    "long": "as_long(__word + __zero)",
    "ulong": "__word + __zero",
    "float": "as_float((uint)__word + __zero)",
    "double": "as_double(__word + __zero)",
}

_LINE_MARKER = re.compile(r'# (?P<number>\d+) "(?P<file>.*)"')
_OPENING_BRACKETS = ("[", "<:")  # the second is a digraph
# The group is the bracket that follows the call. It is empty if the line ends there.
_CALL_BEFORE_BRACKET_OR_END = re.compile(rf"{FUNCTION}\w+ ?\( ?\) ?\)\s*(\[|<:|$)")


def for_clang(types: Mapping[str, str], *, is_final: bool) -> str:
    """Return OpenCL C for clang that defines the function of each late define.

    `types` has the C type of each open slot, by the slot's number. `is_final` says that the
    code will be optimised before the loader sets the values. The words are then made weak,
    so that the optimiser cannot treat them as known constants.
    """
    weak = "__attribute__((weak)) " if is_final else ""
    source = ""
    for slot, c_type in types.items():
        value = _READ_AS_REAL.get(c_type, "*p")
        source += (
            f"{weak}{_define_word(slot)}\n"
            f"__attribute__((const, always_inline)) {_signature(slot, c_type)} {{\n"
            f"  __constant ulong *p = &{BITS}{slot};\n"
            f"  return {value};\n"
            "}\n"
        )
    return source


def for_nvidias_driver(types: Mapping[str, str]) -> str:
    """Return OpenCL C for NVIDIA's driver that defines the function of each late define.

    The functions read their words with inline assembly. The driver's compiler would treat a
    weak constant as known, and would read a volatile constant again at each use.
    """
    source = ""
    for slot, c_type in types.items():
        suffix, constraint = _PTX_TYPES[c_type]
        load = f"ld.const.{suffix} %0, [{BITS}{slot}];"
        source += (
            f"{_define_word(slot)}\n"
            f"__attribute__((__const__, __always_inline__)) {_signature(slot, c_type)} {{\n"
            f'  {c_type} __x; __asm__("{load}" : "={constraint}"(__x));\n'
            "  return __x;\n"
            "}\n"
        )
    return source


def for_intels_compiler(
    types: Mapping[str, str], words: Mapping[str, int], macros: Iterable[str]
) -> str:
    """Return OpenCL C for ocloc that defines the function of each late define.

    `words` has the 64 bits to compile in for each slot. `macros` are the names that the
    program's options define, which must not change these definitions.

    Intel's compiler treats a weak constant as known, and reads a volatile constant again at
    each use. So the words are in a table, whose index includes a zero that the compiler
    cannot work out: the upper half of a number's square is never more than that number.
    The number is the table's address. A work-item function would not do, since the compiler
    knows its range, and learns its value from a test such as `get_group_id(2) == 0`.

    The zero is also added to the word. Otherwise LLVM could answer a comparison such as
    `N == 7` by looking through the whole table.
    """
    table = f"{BITS}table"
    size = max(len(types), _INTEL_TABLE_WORDS)
    contents = ", ".join(f"{words[slot]}UL" for slot in types)
    source = f"__constant ulong {table}[{size}] = {{{contents}}};\n"
    for index, (slot, c_type) in enumerate(types.items()):
        source += (
            f"__attribute__((__const__, __always_inline__)) {_signature(slot, c_type)} {{\n"
            f"  uint __address = (uint)(size_t){table};\n"
            "  uint __zero = sub_sat(mul_hi(__address, __address), __address);\n"
            f"  ulong __word = {table}[__zero + {index}];\n"
            f"  return {_INTEL_CONVERSIONS[c_type]};\n"
            "}\n"
        )
    for name in macros:
        hide = f'#pragma push_macro("{name}")\n#undef {name}\n'
        source = f'{hide}{source}#pragma pop_macro("{name}")\n'
    return source


def _define_word(slot: str) -> str:
    """Define a slot's word. Its first value is the marker that the loader searches for."""
    return f"__constant ulong {BITS}{slot} = {marker(int(slot))}UL;"


def _signature(slot: str, c_type: str) -> str:
    return f"{c_type} {function_name(slot, c_type)}(void)"


def constant_use(preprocessed: str) -> str | None:
    """Find a use of a late define in which a call would not mean the same as a literal.

    Return a message with the file, the line and the kind of use, or None if there is none.
    """
    follows_a_call = False  # whether the last line that was not blank ended with a call
    for place, line in _lines_with_places(preprocessed):
        if any(FUNCTION in string for string in re.findall(LITERAL, line)):
            return f"{place}: it is made into a string"
        if "__builtin_constant_p" in line:
            return f"{place}: __builtin_constant_p may ask about it"
        # With N defined as -1, `N[p]` means `-(1[p])`, but a call would give `p[-1]`.
        brackets = _CALL_BEFORE_BRACKET_OR_END.findall(line)
        starts_with_bracket = line.lstrip().startswith(_OPENING_BRACKETS)
        if any(brackets) or (follows_a_call and starts_with_bracket):
            return f"{place}: it stands before an index"
        if line.strip():
            follows_a_call = bool(brackets)
    return None


def _lines_with_places(preprocessed: str) -> Iterator[tuple[str, str]]:
    """Yield "file:line" and the text for each line of code in the preprocessor's output."""
    file = ""
    number = 1
    for line in preprocessed.splitlines():
        if line_marker := _LINE_MARKER.match(line):
            file = line_marker["file"]
            number = int(line_marker["number"])
        else:
            yield f"{file}:{number}", line
            number += 1
