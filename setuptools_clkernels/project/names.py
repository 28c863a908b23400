"""Names programs after their kernels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ..runtime.expansion.directives import Directive, depth_change, scan
from ..runtime.options import Options

_KERNEL = r"\b(?:(?:__)?kernel\s+void|void\s+(?:__)?kernel|KERNEL(?:\s+void)?)\s+(\w+)\s*\("
_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|REQD_WG_SIZE\([^()]*\)"


def kernel_names(text: str, options: Options, built: Collection[str] = ()) -> list[str]:
    """List a program's kernels by the alphabet, or give the one name "program".

    The text decides, so that all drivers agree. `built`, the kernels that a driver
    found, counts only where macros or conditions hide every kernel.
    """
    scanned = scan(text)
    macros = {name for name, _ in options.defines}
    macros |= {d.rest.split("(")[0].split()[0] for d in scanned.directives if _defines(d)}
    plain: list[str] = []
    conditional: list[str] = []
    position = depth = 0
    for directive in (*scanned.directives, Directive("", "", len(text), len(text))):
        (conditional if depth else plain).append(scanned.code[position : directive.start])
        position, depth = directive.end, depth + depth_change(directive)

    def kernels(pieces: list[str]) -> set[str]:
        return set(re.findall(_KERNEL, re.sub(_ATTRIBUTE, " ", "\n".join(pieces)))) - macros

    return sorted(kernels(plain) or built or kernels(conditional) or ["program"])


def distinct_names(kernels_by_program: Sequence[Sequence[str]]) -> list[str]:
    """Name each program after that of its kernels which the fewest others have."""
    kinds = set(map(frozenset, kernels_by_program))  # variants of one text count once
    holders = Counter(kernel for kernels in kinds for kernel in kernels)
    return [min(kernels, key=holders.__getitem__) for kernels in kernels_by_program]


def plain_name(name: str) -> str:
    """Make a name fit for a file's."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII)[:40]


def _defines(directive: Directive) -> bool:
    return directive.name == "define" and bool(re.match(r"\w", directive.rest))
