"""Limits the registers of kernels, so that they can still run with large work-groups.

A work-group has 65,536 registers in all. ptxas uses more registers than necessary if that
makes the code faster. Without a limit, our kernel could fail to launch with a work-group
size at which the driver's own build of the kernel runs.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# The most registers that a kernel may use with work-groups of 1,024, 896, 768, 640, 512 and
# 384 work-items. Every kernel can run with 256 work-items.
_LIMITS = (64, 72, 80, 96, 128, 168)
# The driver's own code may need somewhat fewer registers than ours. So we accept this much
# spilling to reach a lower limit.
_TOLERATED_SPILL_BYTES = 96

# The groups are a kernel's name and its part of the log of `ptxas -v`. That part also covers
# the functions that the kernel calls.
_KERNEL_REPORT = re.compile(
    r"Compiling entry function '([\w$]+)'(.*?)(?=Compiling entry|\Z)", re.DOTALL
)
_USED_REGISTERS = re.compile(r"Used (\d+) registers")
_SPILLED_BYTES = re.compile(r"(\d+) bytes spill stores")

_KERNEL_HEADER = re.compile(r"\.entry ([\w$]+)\([^)]*\)")
_KERNEL_WITH_REQUIRED_SIZE = re.compile(r"\.entry ([\w$]+)\([^{]*\.reqntid")


class Assembly(NamedTuple):
    """The result of one run of ptxas."""

    cubin: bytes
    log: str  # the output of `ptxas -v`


def assemble_within_limits(ptx: str, assemble: Callable[[str], Assembly]) -> Assembly:
    """Assemble PTX, giving each kernel the lowest register limit that causes little spilling.

    The limits are lowered one step at a time. A kernel keeps its last good limit as soon as
    a step makes it spill too much.
    """
    assemble = cache(assemble)
    limits: dict[str, int] = {}
    trial_limits = _next_lower_limits(
        _registers_of_limitable_kernels(ptx, assemble(ptx).log)
    )
    while trial_limits:
        trial = assemble(_with_limits(ptx, limits | trial_limits))
        spill_little = _registers_of_limitable_kernels(ptx, trial.log)
        accepted = {name: n for name, n in trial_limits.items() if name in spill_little}
        limits |= accepted
        trial_limits = _next_lower_limits(accepted)
    return assemble(_with_limits(ptx, limits))


def with_limits_as_in(log: str, ptx: str) -> str:
    """Write into the PTX the lowest register limit that each kernel met in a ptxas log.

    This is for PTX that the user's driver will assemble. That driver's ptxas may need an
    explicit limit even for a kernel that our ptxas kept below the limit by itself.
    """
    limits = {}
    for name, registers in _registers_of_limitable_kernels(ptx, log).items():
        limits_met = [limit for limit in _LIMITS if registers <= limit]
        if limits_met:
            limits[name] = min(limits_met)
    return _with_limits(ptx, limits)


def _registers_of_limitable_kernels(ptx: str, log: str) -> dict[str, int]:
    """Read from a ptxas log how many registers each kernel uses.

    Kernels that spill too much, or that require a work-group size, are left out.
    """
    with_required_size = set(_KERNEL_WITH_REQUIRED_SIZE.findall(ptx))
    registers = {}
    for name, report in _KERNEL_REPORT.findall(log):
        spilled_bytes = sum(int(count) for count in _SPILLED_BYTES.findall(report))
        if spilled_bytes <= _TOLERATED_SPILL_BYTES and name not in with_required_size:
            registers[name] = int(_USED_REGISTERS.findall(report)[0])
    return registers


def _next_lower_limits(registers: dict[str, int]) -> dict[str, int]:
    """Return for each kernel the highest limit below its register count, if there is one."""
    limits = {}
    for name, count in registers.items():
        lower_limits = [limit for limit in _LIMITS if limit < count]
        if lower_limits:
            limits[name] = max(lower_limits)
    return limits


def _with_limits(ptx: str, limits: dict[str, int]) -> str:
    """Add a `.maxnreg` directive to each kernel that is named in `limits`."""

    def add_limit(header: re.Match[str]) -> str:
        name = header[1]
        if name not in limits:
            return header[0]
        return f"{header[0]}\n.maxnreg {limits[name]}"

    return _KERNEL_HEADER.sub(add_limit, ptx)
