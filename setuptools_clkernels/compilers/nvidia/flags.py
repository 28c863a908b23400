"""The tools' flags that do what the driver does with a program's options."""

from __future__ import annotations

from collections.abc import Sequence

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
    # The driver forgives type punning, and fuses across statements.
    arguments = ["-fno-strict-aliasing", "-ffp-contract=fast-honor-pragmas"]
    arguments += [flag for flag in flags if flag == "-cl-single-precision-constant"]
    if is_relaxed(flags):
        # It never assumes that values are finite, so isnan() keeps working.
        arguments += ["-freciprocal-math", "-fno-signed-zeros"]
    return arguments + _denormals(flags)


def for_back_end(flags: Sequence[str], *, may_fuse_all: bool) -> list[str]:
    """`may_fuse_all`: no pragma limits contraction anywhere in the program."""
    is_exact = "-cl-fp32-correctly-rounded-divide-sqrt" in flags
    options = [
        *_LLVM_OPTIONS,
        # For float: 0 is div.approx, 1 is div.full and 2 is div.rn.
        f"-nvptx-prec-divf32={2 if is_exact else 0 if is_relaxed(flags) else 1}",
        f"-nvptx-prec-sqrtf32={int(is_exact)}",
        f"-nvvm-reflect-add=__CUDA_FTZ={int(_flushes(flags))}",
        # The driver also fuses a built-in's last product with the program's sum.
        *["-nvptx-fma-level=2"] * may_fuse_all,
    ]
    return [
        *(word for option in options for word in ("-mllvm", option)),
        # "on" fuses only what the front end marked.
        f"-ffp-contract={'fast' if may_fuse_all else 'on'}",
        *_denormals(flags),
    ]


def for_ptxas(flags: Sequence[str]) -> list[str]:
    """Given so, a limit on registers yields to reqd_work_group_size, as in the driver."""
    own = {"-cl-nv-opt-level": "--opt-level", "-cl-nv-maxrregcount": "--maxrregcount"}
    settings = (flag.partition("=") for flag in flags)
    return [f"{own[name]}={value}" for name, _, value in settings if name in own]


def _flushes(flags: Sequence[str]) -> bool:
    return is_relaxed(flags) or "-cl-denorms-are-zero" in flags


def _denormals(flags: Sequence[str]) -> list[str]:
    mode = "preserve-sign" if _flushes(flags) else "ieee"
    return ["-Xclang", f"-fdenormal-fp-math-f32={mode}"]
