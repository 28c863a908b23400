"""Keeps kernels launchable with large work-groups.

A group has 65,536 registers. ptxas takes more than it needs where it sees a gain, so
a kernel could fail at a size at which the driver's own build of it runs.
"""

from __future__ import annotations

import re
from collections.abc import Callable

# For groups of 1,024, 896, 768, 640, 512 and 384. Any kernel runs with 256.
_LIMITS = (64, 72, 80, 96, 128, 168)
# The driver's own code may need somewhat fewer registers than ours, so a limit is
# worth this much spilling.
_TOLERATED_SPILL_BYTES = 96
_REPORT = re.compile(
    r"entry function '([\w$]+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers",
    re.DOTALL,
)

# Takes PTX, and gives the cubin and what `ptxas -v` printed.
Assemble = Callable[[str], tuple[bytes, str]]


def assemble_within_limits(
    ptx: str, assemble: Assemble, *, ships_ptx: bool = False
) -> tuple[str, bytes]:
    """The PTX with a limit in each kernel's header, and its cubin.

    The limit is the lowest that costs little spilling.
    `ships_ptx`: another ptxas will assemble it, so a limit is needed even where it is met.
    """
    cubin, log = assemble(ptx)
    required = re.findall(r"\.entry ([\w$]+)\([^{]*\.reqntid", ptx)
    assembled = ptx
    lowering = {
        name: count for name, count in _fitting(log).items() if name not in required
    }
    limits = {
        name: _LIMITS[len(_below(count))]
        for name, count in lowering.items()
        if ships_ptx and count <= _LIMITS[-1]
    }
    while lower := {
        n: max(_below(count)) for n, count in lowering.items() if _below(count)
    }:
        assembled = _limited(ptx, limits | lower)
        cubin, log = assemble(assembled)
        lowering = {name: lower[name] for name in _fitting(log) if name in lower}
        limits |= lowering
    ptx = _limited(ptx, limits)
    return ptx, cubin if ptx == assembled else assemble(ptx)[0]


def _fitting(log: str) -> dict[str, int]:
    """The registers of each kernel that spills little enough."""
    found = _REPORT.findall(log)
    return {
        n: int(used) for n, spills, used in found if int(spills) <= _TOLERATED_SPILL_BYTES
    }


def _below(registers: int) -> list[int]:
    return [limit for limit in _LIMITS if limit < registers]


def _limited(ptx: str, limits: dict[str, int]) -> str:
    def add_limit(entry: re.Match[str]) -> str:
        limit = limits.get(entry[1])
        return f"{entry[0]}\n.maxnreg {limit}" if limit else entry[0]

    return re.sub(r"\.entry ([\w$]+)\([^)]*\)", add_limit, ptx)
