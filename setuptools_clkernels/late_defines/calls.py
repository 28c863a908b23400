"""Compiles late defines as calls of functions that read a word which the loader sets.

A call is no constant, so clang itself refuses most uses that need one. This module
finds the few that it lets through.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..runtime.expansion.directives import LITERAL
from ..runtime.late import marker
from .slots import FUNCTION

BITS = "__clkernels_bits_"  # and the slot's number: the word that the loader sets
_AS_VALUE = {
    "float": "__builtin_astype((uint)*p, float)",
    "double": "__builtin_astype(*p, double)",
}
_IN_PTX = {  # the type, and the letter for a register of it
    **dict.fromkeys(("int", "uint"), ("u32", "r")),
    **dict.fromkeys(("long", "ulong"), ("u64", "l")),
    "float": ("f32", "f"),
    "double": ("f64", "d"),
}
_INDEXED = re.compile(rf"{FUNCTION}\w+ ?\( ?\) ?\)\s*(\[|<:|$)")


def for_clang(types: Mapping[str, str], *, is_final: bool) -> str:
    """Define the function of each late define, for clang.

    `is_final`: the code is optimised before it has the values, so none may be folded.
    """
    weak = "__attribute__((weak)) " if is_final else ""
    return "".join(
        f"{weak}__constant ulong {BITS}{n} = {marker(int(n))}UL;\n"
        f"__attribute__((const, always_inline)) {kind} {FUNCTION}{kind}_{n}(void) {{\n"
        f"  __constant ulong *p = &{BITS}{n};\n"
        f"  return {_AS_VALUE.get(kind, '*p')};\n}}\n"
        for n, kind in types.items()
    )


def for_nvidias_driver(types: Mapping[str, str]) -> str:
    """Define the function of each late define, for NVIDIA's driver.

    Its compiler would fold a weak constant, and read a volatile one at each use.
    """
    return "".join(
        f"__constant ulong {BITS}{n} = {marker(int(n))}UL;\n"
        f"__attribute__((__const__, __always_inline__)) {kind} {FUNCTION}{kind}_{n}(void) {{\n"
        f'  {kind} __x; __asm__("ld.const.{_IN_PTX[kind][0]} %0, [{BITS}{n}];"'
        f' : "={_IN_PTX[kind][1]}"(__x));\n  return __x;\n}}\n'
        for n, kind in types.items()
    )


def constant_use(preprocessed: str) -> str | None:
    """Name the line of a use that would see the call itself, and what that use is."""
    file, number, may_be_indexed = "", 0, False
    for line in preprocessed.splitlines():
        if place := re.match(r'# (\d+) "(.*)"', line):
            file, number = place[2], int(place[1]) - 1
            continue
        number += 1
        if any(FUNCTION in string for string in re.findall(LITERAL, line)):
            return f"{file}:{number}: it is made into a string"
        if "__builtin_constant_p" in line:
            return f"{file}:{number}: __builtin_constant_p may ask about it"
        # In `-1[p]`, the sign would belong to the element.
        followers = _INDEXED.findall(line)
        if any(followers) or (may_be_indexed and line.lstrip().startswith(("[", "<:"))):
            return f"{file}:{number}: it stands before an index"
        may_be_indexed = bool(followers) if line.strip() else may_be_indexed
    return None
