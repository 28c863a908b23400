"""Describes the OpenCL C that all drivers with SPIR-V support have in common."""

from __future__ import annotations

from ..clang.dialects import DEVICE_VERSION, FEATURE, MACROS_OF_EXTENSION, RESERVED, Dialect
from ..clang.macro_tables import Macros, table
from ..clang.tool import COMMON_FEATURES

_TABLES = [table("spirv/intel-cpu"), table("intel/intel-gpu"), table("spirv/rusticl")]


def _common_macros(standard: str) -> Macros:
    """Return the macros that all these drivers predefine, for a device with common features."""
    first, *others = (driver.standards[standard] for driver in _TABLES)
    macros = {}
    for name, value in first.items():
        is_extension = name.startswith("cl_") and FEATURE.match(name)
        if not is_extension and all(name in other for other in others):
            macros[name] = value
    for name, value in first.items():
        if MACROS_OF_EXTENSION["cl_khr_fp64"].fullmatch(name):
            macros[name] = value
    for feature in COMMON_FEATURES:
        # Before OpenCL C 3.0, the version alone decides which __opencl_c_ macros are defined.
        if standard == "CL3.0" or not feature.startswith("__opencl_c_"):
            macros[feature] = 1
    macros[DEVICE_VERSION] = 300
    return macros


DIALECT = Dialect(
    name="spirv",
    arguments=("-target", "spirv64v1.0"),
    tables=_TABLES,
    releases=["intel ", "rusticl "],
    macros=_common_macros,
    differs_by_release=RESERVED,
    # These two follow Intel's CPU driver, which is the strictest.
    tolerated_errors=(),
    refused_warnings=("zero-length-array",),
)
