"""Translates a program's build options into arguments for clang and ptxas.

The arguments are chosen so that the tools treat the program as NVIDIA's driver does.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..clang.front_end import MODELLED_FLAGS, is_modelled
from ..errors import NotTried
from .dialect import DIALECT

NO_OPTIMISING = "-cl-opt-disable"
_SINGLE_PRECISION_LITERALS = "-cl-single-precision-constant"

# The ptxas option for each build option. When a register limit is passed in this way,
# reqd_work_group_size overrides it, as it does in the driver.
_PTXAS_OPTIONS = {
    NO_OPTIMISING: "--opt-level",
    "-cl-nv-opt-level": "--opt-level",
    "-cl-nv-maxrregcount": "--maxrregcount",
}
# clang cannot imitate these options, but a capture may have them. The driver passes nothing
# to ptxas for them.
_FRONT_END_ONLY = re.compile(r"-g|-cl-nv-cstd=[\w.]+")

# The values of LLVM's -nvptx-prec-divf32, which selects the instruction for float division.
_DIV_APPROX = 0
_DIV_FULL = 1
_DIV_RN = 2  # correctly rounded

# These options are the only tuning that we do. Each one was measured on real kernels.
_LLVM_OPTIONS = (
    # Otherwise `c ? v.x : v.y` becomes one indexed read, which puts v in local memory.
    "-sink-common-insts=false",
    # Unroll as the driver does: by four, with the remaining iterations first, and even if
    # it takes a division to count the iterations.
    "-unroll-partial-threshold=300",
    "-unroll-max-count=4",
    "-unroll-runtime-epilog=false",
    "-unroll-remainder",
    "-scev-cheap-expansion-budget=24",
    # ptxas does strength reduction of addresses better than LLVM, with fewer registers.
    "-disable-lsr",
    # An instruction that is moved down to its first use has to wait for the loads above it.
    "-disable-machine-sink",
)


def is_relaxed(flags: Sequence[str]) -> bool:
    """Tell whether the build options allow fast but less accurate floating-point math."""
    return "-cl-fast-relaxed-math" in flags or "-cl-unsafe-math-optimizations" in flags


def for_front_end(flags: Sequence[str]) -> list[str]:
    """Return clang's arguments for compiling source with these build options to LLVM IR."""
    # When the driver optimises, it fuses a product and a sum even across statements.
    contraction = "on" if NO_OPTIMISING in flags else "fast-honor-pragmas"
    # The driver allows type punning.
    arguments = ["-fno-strict-aliasing", f"-ffp-contract={contraction}"]
    arguments += [flag for flag in flags if flag == _SINGLE_PRECISION_LITERALS]
    if is_relaxed(flags):
        # The driver never assumes that values are finite, so isnan() keeps working.
        arguments += ["-freciprocal-math", "-fno-signed-zeros"]
    return arguments + _denormal_arguments(flags)


def for_back_end(flags: Sequence[str], *, may_fuse_all: bool) -> list[str]:
    """Return clang's arguments for compiling LLVM IR with these build options to PTX.

    `may_fuse_all` says that any product may be fused with a sum, into one fma instruction.
    """
    is_correctly_rounded = "-cl-fp32-correctly-rounded-divide-sqrt" in flags
    if is_correctly_rounded:
        division = _DIV_RN
    elif is_relaxed(flags):
        division = _DIV_APPROX
    else:
        division = _DIV_FULL
    llvm_options = [
        *_LLVM_OPTIONS,
        f"-nvptx-prec-divf32={division}",
        f"-nvptx-prec-sqrtf32={int(is_correctly_rounded)}",
        f"-nvvm-reflect-add=__CUDA_FTZ={int(_flushes_denormals(flags))}",
    ]
    if may_fuse_all:
        # The driver also fuses the last product in a built-in with a sum in the program.
        llvm_options.append("-nvptx-fma-level=2")
    arguments = []
    for option in llvm_options:
        arguments += ["-mllvm", option]
    # With "on", only the operations that the front end has marked are fused.
    arguments.append("-ffp-contract=fast" if may_fuse_all else "-ffp-contract=on")
    return arguments + _denormal_arguments(flags)


def for_ptxas(flags: Sequence[str]) -> list[str]:
    """Return the arguments that the driver passes to ptxas for these build options.

    We know them because the driver writes them into its cubins. Raises NotTried for a build
    option whose arguments we do not know.
    """
    # Without this, a cubin that calls printf crashes the driver.
    arguments = ["-pic", "false"]
    for flag in flags:
        if not is_modelled(flag, DIALECT) and not _FRONT_END_ONLY.fullmatch(flag):
            raise NotTried(f"it is not known how the driver assembles under {flag}")
        name, _, value = flag.partition("=")
        if name in _PTXAS_OPTIONS:
            # -cl-opt-disable has no value, and means level 0.
            arguments.append(f"{_PTXAS_OPTIONS[name]}={value or 0}")
    return arguments


def for_the_driver(flags: Sequence[str]) -> list[str]:
    """Return the build options that may still matter when the user's driver assembles PTX."""
    return [flag for flag in flags if flag not in MODELLED_FLAGS]


def check_order(flags: Sequence[str]) -> None:
    """Raise NotTried if the result depends on the order of the build options.

    A program's key ignores that order, so one artifact would have to serve both orders.
    """
    has_level = any(flag.startswith("-cl-nv-opt-level") for flag in flags)
    if has_level and NO_OPTIMISING in flags:
        raise NotTried(f"it has both {NO_OPTIMISING} and -cl-nv-opt-level; drop one")


def _flushes_denormals(flags: Sequence[str]) -> bool:
    return is_relaxed(flags) or "-cl-denorms-are-zero" in flags


def _denormal_arguments(flags: Sequence[str]) -> list[str]:
    """Return the arguments that tell clang whether denormal floats are flushed to zero."""
    mode = "preserve-sign" if _flushes_denormals(flags) else "ieee"
    return ["-Xclang", f"-fdenormal-fp-math-f32={mode}"]
