"""Keeps kernels launchable with large work-groups.

A group has 65,536 registers. ptxas takes more than it needs where it sees a gain, so
a kernel could fail at a size at which the driver's own build of it runs.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# For groups of 1,024, 896, 768, 640, 512 and 384. Any kernel runs with 256.
_LIMITS = (64, 72, 80, 96, 128, 168)
# The driver's own code may need somewhat fewer registers than ours, so a limit is
# worth this much spilling.
_TOLERATED_SPILLS = 96  # bytes
# A kernel's part of the log, which also has the functions that it calls.
_REPORT = re.compile(r"(?s)Compiling entry function '([\w$]+)'(.*?)(?=Compiling entry|\Z)")


class Assembly(NamedTuple):
    cubin: bytes
    log: str  # of `ptxas -v`


def assemble_within_limits(ptx: str, assemble: Callable[[str], Assembly]) -> Assembly:
    """Give each kernel the lowest limit that costs little spilling."""
    assemble = cache(assemble)
    limits: dict[str, int] = {}
    lowering = _fitting(ptx, assemble(ptx).log)
    while lower := {n: max(_below(used)) for n, used in lowering.items() if _below(used)}:
        trial = assemble(_limited(ptx, limits | lower))
        lowering = {name: lower[name] for name in _fitting(ptx, trial.log) if name in lower}
        limits |= lowering
    return assemble(_limited(ptx, limits))


def with_limits_as_in(log: str, ptx: str) -> str:
    """Write into `ptx` the limits that the assembly of `log` kept to.

    For another ptxas, which needs a limit even where ours met it unasked.
    """
    used = {name: n for name, n in _fitting(ptx, log).items() if n <= _LIMITS[-1]}
    return _limited(ptx, {name: _LIMITS[len(_below(n))] for name, n in used.items()})


def _fitting(ptx: str, log: str) -> dict[str, int]:
    """Count the registers of each kernel that spills little enough, and requires no size."""
    required = re.findall(r"\.entry ([\w$]+)\([^{]*\.reqntid", ptx)
    return {
        name: int(re.findall(r"Used (\d+) registers", part)[0])
        for name, part in _REPORT.findall(log)
        if sum(map(int, re.findall(r"(\d+) bytes spill stores", part))) <= _TOLERATED_SPILLS
        and name not in required
    }


def _below(registers: int) -> list[int]:
    return [limit for limit in _LIMITS if limit < registers]


def _limited(ptx: str, limits: dict[str, int]) -> str:
    def add_limit(entry: re.Match[str]) -> str:
        limit = limits.get(entry[1])
        return f"{entry[0]}\n.maxnreg {limit}" if limit else entry[0]

    return re.sub(r"\.entry ([\w$]+)\([^)]*\)", add_limit, ptx)
