"""What the driver makes of OpenCL's floating-point options, read from its PTX."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..clang.front_end import EXACT_DIVISION, RELAXING_FLAGS


class Arithmetic(NamedTuple):
    flags: Sequence[str]
    is_relaxed: bool
    flushes_denormals: bool
    rounds_correctly: bool
    limits_contraction: bool

    @classmethod
    def of(cls, flags: Sequence[str], text: str) -> Arithmetic:
        """`text` is all that could hold a pragma: the program and its defines."""
        is_relaxed = any(flag in RELAXING_FLAGS for flag in flags)
        return cls(
            flags,
            is_relaxed,
            is_relaxed or "-cl-denorms-are-zero" in flags,
            EXACT_DIVISION in flags,
            bool(re.search(r"\bFP_CONTRACT\b|\bfp\s+contract\b", text)),
        )

    def front_end_arguments(self) -> list[str]:
        # The driver never assumes that values are finite, so isnan() keeps working.
        arguments = [flag for flag in self.flags if flag == "-cl-single-precision-constant"]
        if self.is_relaxed:
            arguments += ["-freciprocal-math", "-fno-signed-zeros"]
        return arguments + self._denormals()

    def back_end_arguments(self) -> list[str]:
        # For float: 0 is div.approx, 1 is div.full and 2 is div.rn.
        division = 2 if self.rounds_correctly else 0 if self.is_relaxed else 1
        return [
            *("-mllvm", f"-nvptx-prec-divf32={division}"),
            *("-mllvm", f"-nvptx-prec-sqrtf32={int(self.rounds_correctly)}"),
            *("-mllvm", f"-nvvm-reflect-add=__CUDA_FTZ={int(self.flushes_denormals)}"),
            # "on" fuses only what the front end marked, and so honours a pragma.
            f"-ffp-contract={'on' if self.limits_contraction else 'fast'}",
            # The driver also fuses a built-in's last product with the program's sum.
            *(() if self.limits_contraction else ("-mllvm", "-nvptx-fma-level=2")),
            *self._denormals(),
        ]

    def _denormals(self) -> list[str]:
        mode = "preserve-sign" if self.flushes_denormals else "ieee"
        return ["-Xclang", f"-fdenormal-fp-math-f32={mode}"]
