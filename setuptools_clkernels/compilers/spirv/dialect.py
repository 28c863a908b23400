"""Describes the OpenCL C that the drivers which take SPIR-V have in common."""

from __future__ import annotations

from ..clang.dialects import COME_WITH, DEVICE_VERSION, FEATURE, RESERVED, Dialect
from ..clang.macro_tables import Macros, table
from ..clang.tool import COMMON_FEATURES

_TABLES = [table("spirv/intel-cpu"), table("intel/intel-gpu"), table("spirv/rusticl")]


def _macros(standard: str) -> Macros:
    """Return what all those drivers define, on a device that has just the common features."""
    first, *others = (driver.standards[standard] for driver in _TABLES)
    shared = {
        name: value for name, value in first.items() if all(name in o for o in others)
    }
    is_optional = standard == "CL3.0"  # before that, __opencl_c_ macros tell the version
    features = (
        f for f in COMMON_FEATURES if is_optional or not f.startswith("__opencl_c_")
    )
    return {
        **{
            n: v
            for n, v in shared.items()
            if not (n.startswith("cl_") and FEATURE.match(n))
        },
        **{n: v for n, v in first.items() if COME_WITH["cl_khr_fp64"].fullmatch(n)},
        **dict.fromkeys(features, 1),
        DEVICE_VERSION: 300,
    }


DIALECT = Dialect(
    name="spirv",
    arguments=("-target", "spirv64v1.0"),
    tables=_TABLES,
    releases=["intel ", "rusticl "],
    macros=_macros,
    differs_by_release=RESERVED,
    # Intel's CPU driver is the strictest.
    tolerated_errors=(),
    refused_warnings=("zero-length-array",),
)
