"""Lists the dialects in which questions are put."""

from __future__ import annotations

from ...runtime.options import SOURCE_ONLY_FLAG, Options
from ..amd.compiler import dialect as amd_dialect
from ..clang.dialects import Dialect, standard_in
from ..clang.front_end import is_modelled
from ..clang.macro_tables import DEFAULT, table
from ..nvidia.dialect import DIALECT

_SPIR = ("-target", "spir64")
_INTEL_CPU, _INTEL_GPU = table("spirv/intel-cpu"), table("intel/intel-gpu")

# By `Device.driver`. Intel's drivers have the most extensions.
OF_GPUS = {
    "intel": Dialect("intel-gpu", _SPIR, [_INTEL_GPU], ()),
    "nvidia": DIALECT,
    "amd": amd_dialect("gfx1100"),
}


def widest(options: Options) -> Dialect:
    """Return a dialect that stands for any other driver. PoCL takes a text as OpenCL C 3.0."""
    macros = _INTEL_CPU.standards.get(standard_in(options) or "CL3.0", {})
    return Dialect("widest", _SPIR, [_INTEL_CPU, _INTEL_GPU], (), "CL3.0", lambda _: macros)


def all_for(options: Options) -> list[Dialect]:
    """List the dialects that have the standard which `options` ask for."""
    intel_cpu = Dialect("intel-cpu", _SPIR, [_INTEL_CPU], ())
    dialects = [intel_cpu, *OF_GPUS.values(), widest(options)]
    standard = standard_in(options) or DEFAULT
    return [d for d in dialects if standard in d.tables[0].standards]


def option_limit(flag: str) -> str | None:
    """Say which targets can prebuild with an option, unless an offline one can."""
    if flag == SOURCE_ONLY_FLAG:
        return "which no target can prebuild"
    if any(is_modelled(flag, dialect) for dialect in OF_GPUS.values()):
        return None
    return (
        "which no target can prebuild without the driver: that takes a capture, or `host`"
    )
