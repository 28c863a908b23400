"""Describes the OpenCL C that NVIDIA's driver accepts, and what a capture requires.

The driver's compiler is based on clang 7, and supports more features than it announces.

A capture was compiled with the macros of the driver that made it. It may therefore require
more of a device than clang's code for the same program does.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from ...project.captures import Capture
from ...project.programs import SourceProgram
from ...runtime.expansion.directives import scan
from ...runtime.store import Requirements
from ..clang.conditions import reachable_names, tokens
from ..clang.dialects import (
    FEATURE,
    MACROS_OF_EXTENSION,
    RESERVED,
    THE_SAME_EVERYWHERE,
    Dialect,
    Environment,
)
from ..clang.front_end import FrontEnd, is_modelled
from ..clang.macro_tables import Macros, known_names, table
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
    lacks=("fixed underlying type", "delimited escape", "named escape"),
    choices=DriverChoices(narrowest_cast=16, sets_all_bits_on_division_by_zero=True),
)

_CLOCK_MACROS = {"__DATE__", "__TIME__", "__TIMESTAMP__"}


def macros_in_reach(program: SourceProgram) -> list[str]:
    """List the macros that a driver might predefine and that the program might use."""
    defines = "".join(f"{name} {value}\n" for name, value in program.options.defines)
    words = tokens(scan(defines + program.text).code)
    names = []
    for name in reachable_names(words, {}, known_names()):
        may_be_predefined = name in known_names() or re.fullmatch(RESERVED, name)
        if may_be_predefined and not THE_SAME_EVERYWHERE.fullmatch(name):
            names.append(name)
    return sorted(names)


def features_in_reach(program: SourceProgram) -> list[str]:
    """List the optional device features on which the program might depend."""
    features = [name for name in macros_in_reach(program) if FEATURE.fullmatch(name)]
    return sorted({*MACROS_OF_EXTENSION, *features})


def requirements_of_capture(
    program: SourceProgram, capture: Capture, front_end_for: Callable[[Dialect], FrontEnd]
) -> Requirements:
    """Return the requirements that a device must meet to use a capture's code.

    Usually clang's preprocessor can work them out. If it cannot, the code requires exactly
    the driver version that made the capture.

    Raises a subclass of NoArtifact if even that is not enough, as for a program that uses
    `__DATE__`, or if the value of a late define is needed at compile time.
    """
    environment = Environment(DIALECT, program.options)
    # This raises for a -D option that a driver may read differently than the author meant.
    environment.definitions()
    unusual_macros = {
        name: value
        for name, value in capture.macros.items()
        if value != environment.macros.get(name)
    }
    all_macros = {**environment.macros, **unusual_macros}
    defined = {name: value for name, value in all_macros.items() if value is not None}
    front_end = front_end_for(_dialect_of_capture(capture, defined))
    front_end.check_late_defines()
    try:
        requirements = front_end.requirements()
    except NotTried:
        if _CLOCK_MACROS & capture.macros.keys():
            raise
        return _require_the_same_driver(program, capture)
    knows_all_flags = all(is_modelled(flag, DIALECT) for flag in program.options.flags)
    only_features_differ = all(FEATURE.fullmatch(name) for name in unusual_macros)
    if knows_all_flags and only_features_differ:
        return requirements
    return _require_the_same_driver(program, capture)


def _dialect_of_capture(capture: Capture, macros: Macros) -> Dialect:
    """Return the dialect of the driver that made a capture, which predefined `macros`."""
    major_version = capture.driver.partition(".")[0]
    return replace(
        DIALECT,
        name=f"{DIALECT.name} as in {capture.digest}",
        macros=lambda _standard: macros,
        releases=sorted({*DIALECT.releases, f"nvidia {major_version}."}),
    )


def _require_the_same_driver(program: SourceProgram, capture: Capture) -> Requirements:
    """Require the driver version and the device features that a capture was made with."""
    return Requirements(
        features=capture.features,
        opencl_versions=[capture.opencl_version],
        drivers=[f"nvidia {capture.driver}"],
        late=program.late_types,
    )
