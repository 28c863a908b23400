"""Translates a program's options into the tools' flags, as the driver would."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..clang.front_end import MODELLED_FLAGS, is_modelled
from ..errors import NotTried
from .dialect import DIALECT

NO_OPTIMISING = "-cl-opt-disable"
# Given so, a limit on registers yields to reqd_work_group_size, as in the driver.
_FOR_PTXAS = {
    NO_OPTIMISING: "--opt-level",
    "-cl-nv-opt-level": "--opt-level",
    "-cl-nv-maxrregcount": "--maxrregcount",
}
# clang cannot stand in for these, and the driver adds nothing for ptxas.
_ONLY_FOR_THE_FRONT_END = r"-g|-cl-nv-cstd=[\w.]+"

# Flags are all the tuning that there is. Each was measured on real kernels.
_LLVM_OPTIONS = (
    # Merging `c ? v.x : v.y` into one lane read would index v through local memory.
    "-sink-common-insts=false",
    # Unroll as the driver does: by four, with the odd turns first, and even where
    # counting the turns takes a division.
    "-unroll-partial-threshold=300",
    "-unroll-max-count=4",
    "-unroll-runtime-epilog=false",
    "-unroll-remainder",
    "-scev-cheap-expansion-budget=24",
    # ptxas reduces the strength of addresses better, with fewer registers.
    "-disable-lsr",
    # Work that is moved down to its first use then waits for the loads before it.
    "-disable-machine-sink",
)


def is_relaxed(flags: Sequence[str]) -> bool:
    return "-cl-fast-relaxed-math" in flags or "-cl-unsafe-math-optimizations" in flags


def for_front_end(flags: Sequence[str]) -> list[str]:
    # The driver forgives type punning, and fuses across statements if it optimises.
    fusing = "on" if NO_OPTIMISING in flags else "fast-honor-pragmas"
    arguments = ["-fno-strict-aliasing", f"-ffp-contract={fusing}"]
    arguments += [flag for flag in flags if flag == "-cl-single-precision-constant"]
    if is_relaxed(flags):
        # It never assumes that values are finite, so isnan() keeps working.
        arguments += ["-freciprocal-math", "-fno-signed-zeros"]
    return arguments + _denormals(flags)


def for_back_end(flags: Sequence[str], *, may_fuse_all: bool) -> list[str]:
    """Return clang's arguments for making PTX. `may_fuse_all`: nothing limits contraction."""
    is_exact = "-cl-fp32-correctly-rounded-divide-sqrt" in flags
    options = [
        *_LLVM_OPTIONS,
        # For float: 0 is div.approx, 1 is div.full and 2 is div.rn.
        f"-nvptx-prec-divf32={2 if is_exact else 0 if is_relaxed(flags) else 1}",
        f"-nvptx-prec-sqrtf32={int(is_exact)}",
        f"-nvvm-reflect-add=__CUDA_FTZ={int(_flushes(flags))}",
    ]
    if (
        may_fuse_all
    ):  # The driver also fuses a built-in's last product with the program's sum.
        options.append("-nvptx-fma-level=2")
    return [
        *(word for option in options for word in ("-mllvm", option)),
        # "on" fuses only what the front end marked.
        f"-ffp-contract={'fast' if may_fuse_all else 'on'}",
        *_denormals(flags),
    ]


def for_ptxas(flags: Sequence[str]) -> list[str]:
    """Return the arguments with which the driver assembles, as its own cubins record them.

    Raises NotTried for an option of which we do not know that.
    """
    arguments = ["-pic", "false"]  # or a cubin that calls printf crashes the driver
    for flag in flags:
        name, _, value = flag.partition("=")
        if not (is_modelled(flag, DIALECT) or re.fullmatch(_ONLY_FOR_THE_FRONT_END, flag)):
            raise NotTried(f"it is not known how the driver assembles under {flag}")
        if name in _FOR_PTXAS:
            arguments.append(f"{_FOR_PTXAS[name]}={value or 0}")
    return arguments


def for_the_driver(flags: Sequence[str]) -> list[str]:
    """Return the options that may still matter when the driver assembles PTX."""
    return [flag for flag in flags if flag not in MODELLED_FLAGS]


def check_order(flags: Sequence[str]) -> None:
    """Raise NotTried for options whose order counts, since a program's key has none."""
    if NO_OPTIMISING in flags and any(
        flag.startswith("-cl-nv-opt-level") for flag in flags
    ):
        raise NotTried(f"it has both {NO_OPTIMISING} and -cl-nv-opt-level; drop one")


def _flushes(flags: Sequence[str]) -> bool:
    return is_relaxed(flags) or "-cl-denorms-are-zero" in flags


def _denormals(flags: Sequence[str]) -> list[str]:
    mode = "preserve-sign" if _flushes(flags) else "ieee"
    return ["-Xclang", f"-fdenormal-fp-math-f32={mode}"]
