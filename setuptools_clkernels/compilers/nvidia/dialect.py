"""Describes the OpenCL C of NVIDIA's driver, which is more than it announces, from clang 7.

A capture was compiled with its own driver's macros, and so requires more of a device.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from ...project.captures import Capture
from ...project.programs import SourceProgram
from ...runtime.expansion.directives import scan
from ...runtime.store import Requirements
from ..clang.conditions import reach, tokens
from ..clang.dialects import (
    COME_WITH,
    FEATURE,
    RESERVED,
    THE_SAME_EVERYWHERE,
    Dialect,
    Environment,
)
from ..clang.front_end import FrontEnd, is_modelled
from ..clang.macro_tables import known_names, table
from ..clang.meaning import DriverChoices
from ..errors import NotTried

TARGET = ("-target", "nvptx64-nvidia-nvcl", "--cuda-feature=+ptx63", "-nogpulib")

DIALECT = Dialect(
    name="nvidia",
    arguments=(*TARGET, "-march=sm_50", "-fgnu-keywords"),
    tables=[table("nvidia/nvidia")],
    releases=["nvidia 580."],
    default_standard="CL3.0",
    hidden_features=(
        "cl_clang_storage_class_specifiers",
        "cl_khr_fp16",
        "__opencl_c_fp64",
        "__opencl_c_images",
        "__opencl_c_3d_image_writes",
        "__opencl_c_generic_address_space",
        "__opencl_c_program_scope_global_variables",
    ),
    header="nvidia/dialect.h",
    flags=r"-cl-opt-disable|-cl-nv-(verbose|maxrregcount=\d{1,3}|opt-level=[0-4])",
    own_builtins="nvvm",
    refused_flags=["-cl-uniform-work-group-size"],
    tolerated_errors=("implicit-int", "int-conversion", "incompatible-pointer-types"),
    choices=DriverChoices(narrowest_cast=16, sets_all_bits_on_division_by_zero=True),
)

_CLOCK = {"__DATE__", "__TIME__", "__TIMESTAMP__"}


def macros_in_reach(program: SourceProgram) -> list[str]:
    """List each name that a driver might define, and that the program could meet."""
    defines = "".join(f"{name} {value}\n" for name, value in program.options.defines)
    words = reach(tokens(scan(defines + program.text).code), {}, known_names())
    names = (w for w in words if w in known_names() or re.fullmatch(RESERVED, w))
    return sorted(name for name in names if not THE_SAME_EVERYWHERE.fullmatch(name))


def features_in_reach(program: SourceProgram) -> list[str]:
    return sorted({*COME_WITH, *filter(FEATURE.fullmatch, macros_in_reach(program))})


def requirements_of_capture(
    program: SourceProgram, capture: Capture, front_end_for: Callable[[Dialect], FrontEnd]
) -> Requirements:
    """Work out what a capture requires of a device.

    That is what clang's preprocessor finds or, where it cannot tell, this very driver.
    Raises a kind of NoArtifact if not even that is enough, or if a late define is needed early.
    """
    environment = Environment(DIALECT, program.options)
    environment.definitions()  # it refuses a -D that may not mean what the author's did
    unusual = {n: v for n, v in capture.macros.items() if v != environment.macros.get(n)}
    macros = {n: v for n, v in {**environment.macros, **unusual}.items() if v is not None}
    release = f"nvidia {capture.driver.partition('.')[0]}."
    front_end = front_end_for(
        replace(
            DIALECT,
            name=f"{DIALECT.name} as in {capture.digest}",
            macros=lambda _standard: macros,
            releases=sorted({*DIALECT.releases, release}),
        )
    )
    front_end.check_late_defines()
    try:
        required = front_end.requirements()
    except NotTried:
        if _CLOCK & capture.macros.keys():
            raise
    else:
        is_understood = all(is_modelled(flag, DIALECT) for flag in program.options.flags)
        if is_understood and all(map(FEATURE.fullmatch, unusual)):
            return required
    return Requirements(
        features=capture.features,
        opencl_versions=[capture.opencl_version],
        drivers=[f"nvidia {capture.driver}"],
        late=program.late_types,
    )
