"""What happens to LLVM IR between the two runs of clang."""

from __future__ import annotations

import re

from ..base import UnsupportedError
from ..clang.meaning import Habits, define_casts

_OLD_ATOMIC = re.compile(
    r'^  %\S+ = atomicrmw \w+ ptr addrspace\(1\) .* syncscope\("agent-one-as"\) monotonic, '
    r"align \d$",
    re.MULTILINE,
)
_ORDINARY_MEMORY = ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}"


def prepare(habits: Habits, module: str) -> str:
    """The module with each global atomic marked as the libraries of ROCm 7 mark it.

    Older libraries leave that out, and this clang then makes a loop of most atomics.
    Raises UnsupportedError if printf is given a string.
    """
    # LLVM drops the final NUL of a string whose length is a multiple of four.
    formats = re.findall(r'^!\d+ = !\{!"\d+:\d+:(.*)"\}$', module, re.MULTILINE)
    if any(re.search(r"%[-+ #\d.]*s", text.replace("%%", "")) for text in formats):
        raise UnsupportedError("it gives printf a string, which LLVM miscompiles for AMD")
    module = define_casts(
        habits, module
    )  # the libraries' convert_ functions are plain casts
    return _OLD_ATOMIC.sub(lambda atomic: atomic[0] + _ORDINARY_MEMORY, module)
