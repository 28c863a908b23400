"""Names programs after their kernels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..runtime.expansion.directives import Scan, depth_change, scan
from ..runtime.options import Options

# The start of a kernel, up to the "(" after its name. KERNEL is a macro of many packages.
_KERNEL = r"\b(?:(?:__)?kernel\s+void|void\s+(?:__)?kernel|KERNEL(?:\s+void)?)\s+(\w+)\s*\("
# An attribute, which may stand between the words of _KERNEL.
_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|REQD_WG_SIZE\([^()]*\)"
_DEFAULT_NAME = "program"
_MAX_FILE_NAME_LENGTH = 40


class _Code(NamedTuple):
    """A program's code without its comments and directives."""

    unconditional: str  # outside every `#if`
    conditional: str  # inside some `#if`


def kernel_names(text: str, options: Options, built: Collection[str] = ()) -> list[str]:
    """Return the sorted names of a program's kernels, or `["program"]` if none is found.

    The names are read from the text, so that they are the same for all drivers. `built`
    lists the kernels that a driver found. It is used only if macros or `#if`s hide every
    kernel in the text.
    """
    scanned = scan(text)
    macros = _macro_names(scanned, options)
    code = _split_by_condition(scanned)
    if unconditional := _kernels_in(code.unconditional) - macros:
        return sorted(unconditional)
    if built:
        return sorted(built)
    if conditional := _kernels_in(code.conditional) - macros:
        return sorted(conditional)
    return [_DEFAULT_NAME]


def distinct_names(kernels_by_program: Sequence[Sequence[str]]) -> list[str]:
    """Choose a name for each program: its kernel that the fewest other programs have."""
    # Programs with the same kernels are variants of one text, and count once.
    kernel_sets = {frozenset(kernels) for kernels in kernels_by_program}
    counts: Counter[str] = Counter()
    for kernel_set in kernel_sets:
        counts.update(kernel_set)
    return [min(kernels, key=lambda name: counts[name]) for kernels in kernels_by_program]


def plain_name(name: str) -> str:
    """Shorten a name and replace its special characters, for use in a file name."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII)[:_MAX_FILE_NAME_LENGTH]


def _macro_names(scanned: Scan, options: Options) -> set[str]:
    """Return the names of all macros that the text or the options define."""
    names = {name for name, _ in options.defines}
    for directive in scanned.directives:
        if directive.name == "define" and re.match(r"\w", directive.rest):
            before_parameters = directive.rest.split("(")[0]
            names.add(before_parameters.split()[0])
    return names


def _split_by_condition(scanned: Scan) -> _Code:
    unconditional: list[str] = []
    conditional: list[str] = []
    pieces = unconditional  # the list that gets the next piece of code
    position = 0
    depth = 0
    for directive in scanned.directives:
        pieces.append(scanned.code[position : directive.start])
        position = directive.end
        depth += depth_change(directive)
        pieces = conditional if depth else unconditional
    pieces.append(scanned.code[position:])
    return _Code("\n".join(unconditional), "\n".join(conditional))


def _kernels_in(code: str) -> set[str]:
    without_attributes = re.sub(_ATTRIBUTE, " ", code)
    return set(re.findall(_KERNEL, without_attributes))
