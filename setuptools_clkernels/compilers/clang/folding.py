"""Asks LLVM whether a source build would divide, or take a root, while it compiles.

A compiler does that exactly, and a GPU's quick instructions do not: `ceil(N / 7.0f)`
is 3 for the literal 21, and can be 4 for a late define. The IR that is made here only
answers that question, and is never shipped.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count

_REAL = r"(?P<type>float|<(?P<lanes>\d+) x float>)"
_DIVISION = re.compile(rf"^ +(?P<value>%[\w.]+) = fdiv (?:[a-z]+ )*?{_REAL} .*\n", re.M)
_ROOT = re.compile(rf"^.* @_Z4sqrt\w+\({_REAL} (?:noundef )?(?P<value>%[\w.]+)\).*\n", re.M)
_REPORT = "__clkernels_is_folded"


def _reporting(module: str) -> str:
    """The module, with a call after each such operation that says if it was constant."""
    numbers = count()

    def report(found: re.Match[str]) -> str:
        number = next(numbers)
        answer, vector = f"%{_REPORT}.{number}", f"v{found['lanes']}" * bool(found["lanes"])
        question = f"@llvm.is.constant.{vector}f32({found['type']} {found['value']})"
        return (
            f"{found[0]}  {answer} = call i1 {question}\n"
            f"  call void @{_REPORT}(i32 {number}, i1 {answer})\n"
        )

    reporting = _ROOT.sub(report, _DIVISION.sub(report, module))
    # The attributes keep the calls from being merged, and from hiding memory's content.
    attributes = "nomerge nounwind willreturn memory(inaccessiblemem: write)"
    return f"{reporting}\ndeclare void @{_REPORT}(i32, i1) {attributes}\n"


def folds_more_with_values(
    translate: Callable[[bool], str], optimise: Callable[[str], str]
) -> bool:
    """`translate` gives the program's plain IR, with its late defines open or not."""

    def folded(is_open: bool) -> list[str]:
        module = translate(is_open)
        if not (_DIVISION.search(module) or _ROOT.search(module)):
            return []
        return re.findall(
            rf"@{_REPORT}\(i32 (\d+), i1 true\)", optimise(_reporting(module))
        )

    with_values = folded(False)
    return bool(with_values) and not set(with_values) <= set(folded(True))
