"""Lists the dialects in which clang reads a program to answer a question about it."""

from __future__ import annotations

from ...runtime.options import SOURCE_ONLY_FLAG, Options
from ..amd.compiler import dialect as amd_dialect
from ..clang.dialects import Dialect, standard_in
from ..clang.front_end import is_modelled
from ..clang.macro_tables import DEFAULT, table
from ..nvidia.dialect import DIALECT

_SPIR = ("-target", "spir64")
_INTEL_CPU = table("spirv/intel-cpu")
_INTEL_GPU = table("intel/intel-gpu")

# The keys are values of `Device.driver`.
GPU_DIALECTS = {
    "intel": Dialect("intel-gpu", _SPIR, tables=[_INTEL_GPU], releases=()),
    "nvidia": DIALECT,
    "amd": amd_dialect("gfx1100"),
}


def widest(options: Options) -> Dialect:
    """Return a permissive dialect that stands in for any untested driver.

    It is based on Intel's drivers, which have the most extensions. Like PoCL, it reads a
    program as OpenCL C 3.0 by default.
    """
    macros = _INTEL_CPU.standards.get(standard_in(options) or "CL3.0", {})
    return Dialect(
        name="widest",
        arguments=_SPIR,
        tables=[_INTEL_CPU, _INTEL_GPU],
        releases=(),
        default_standard="CL3.0",
        macros=lambda _standard: macros,
    )


def all_for(options: Options) -> list[Dialect]:
    """List the dialects that support the `-cl-std` in `options`, with the widest one last."""
    intel_cpu = Dialect("intel-cpu", _SPIR, tables=[_INTEL_CPU], releases=())
    dialects = [intel_cpu, *GPU_DIALECTS.values(), widest(options)]
    standard = standard_in(options) or DEFAULT
    return [dialect for dialect in dialects if standard in dialect.tables[0].standards]


def why_option_limits_targets(flag: str) -> str | None:
    """Return the end of a warning about an option that limits prebuilding.

    Returns None if some offline target supports the option.
    """
    if flag == SOURCE_ONLY_FLAG:
        return "which no target can prebuild"
    if any(is_modelled(flag, dialect) for dialect in GPU_DIALECTS.values()):
        return None
    return (
        "which no target can prebuild without the driver: that takes a capture, or `host`"
    )
