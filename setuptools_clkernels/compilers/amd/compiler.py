"""Makes code objects for AMD's ROCm and PAL drivers, in the stages that they use."""

from __future__ import annotations

import re
from functools import partial

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.digests import digest
from ..base import Compiled, Compiler
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import functions
from ..clang.macro_tables import table
from ..clang.meaning import DriverChoices, define_casts
from ..clang.tool import UNOPTIMISED, Clang
from ..errors import MissingToolError, UnsupportedError
from ..toolbox import Toolbox
from .libraries import find_libraries

# A generic target serves a family from ROCm 6.4 on. gfx1030 and gfx1100 serve the most
# common cards before that too, and the rest are faster with code of their own.
DEFAULT_PROCESSORS = (
    *("gfx9-generic", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"),
    *("gfx10-1-generic", "gfx10-3-generic", "gfx1030"),
    *("gfx11-generic", "gfx1100", "gfx12-generic"),
)

_OLD_ATOMIC = re.compile(
    r'^  %\S+ = atomicrmw \w+ ptr addrspace\(1\) .* syncscope\("agent-one-as"\) monotonic, '
    r"align \d$",
    re.MULTILINE,
)
_ORDINARY_MEMORY = ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}"


def dialect(processor: str) -> Dialect:
    return Dialect(
        name="amd",
        arguments=("-target", "amdgcn-amd-amdhsa", f"-mcpu={processor}"),
        tables=[table("amd/rocm")],
        releases=["amd 3649."],
        # The tested release preprocesses with no processor named. Others do name it.
        differs_by_release=r"__(gfx|GFX|amdgcn_|AMDGCN_|HAS_|GNUC)\w*|FP_FAST_FMA\w*",
        own_builtins="amdgcn",
        choices=DriverChoices(narrowest_cast=32, casts_bytes_as_signed=True),
    )


class Amd(Compiler):
    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.libraries = find_libraries(toolbox.project)
        bitcode = b"".join(f.read_bytes() for f in sorted(self.libraries.glob("*.bc")))
        self.version = f"{self.clang.version}, device libraries {digest(bitcode)[:12]}"

    def expand(self, request: Target) -> list[Target]:
        return (
            [request] if request.architecture else list(map(request.at, DEFAULT_PROCESSORS))
        )

    def check(self, target: Target) -> None:
        if not (self.libraries / f"oclc_isa_version_{target.architecture[3:]}.bc").exists():
            raise MissingToolError(
                f"the device libraries in {self.libraries} do not know {target}; "
                "check the name, or install newer ones"
            )

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        processor = target.architecture
        of_processor = dialect(processor)
        flags = modelled_flags(program, of_processor)
        # Version 5 is what the drivers make themselves; a generic target needs 6.
        version = 6 if processor.endswith("-generic") else 5
        common = [*of_processor.arguments, "-O3", f"-mcode-object-version={version}"]
        to_ir = [*common, "-S", "-emit-llvm"]
        # Linked before it is optimised, printf fails; after, with no second run, calls stay.
        optimise = [*to_ir, "-nogpulib", "-mllvm", "-amdgpu-prelink"]
        link = [*to_ir, *flags, *UNOPTIMISED, f"--rocm-device-lib-path={self.libraries}"]
        back_end = [*common, "-nogpulib", "-mllvm", "-amdgpu-internalize-symbols", "-c"]
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, of_processor, folder)
            requires = front_end.requirements()
            stages = front_end.stages([*common, *flags, "-cl-kernel-arg-info"])
            kernels = [f.name for f in functions(stages.text) if f.is_kernel]
            stages.run("3-optimised.ll", optimise)
            stages.run("4-linked.ll", link)
            stages.edit("5-prepared.ll", partial(_prepare, of_processor.choices))
            stages.run("6-program.o", back_end)
            stages.run("7-program.co", ["-shared", "--no-undefined"], "ld.lld")
            code = stages.last.read_bytes()
        requires = requires._replace(architecture=processor)
        return Compiled(target, "native", code, kernels, requires)


def _prepare(choices: DriverChoices, module: str) -> str:
    """Mark each global atomic in a module as the libraries of ROCm 7 mark it.

    Older libraries leave that out, and this clang then makes a loop of most atomics.
    Raises UnsupportedError if printf is given a string.
    """
    # LLVM drops the final NUL of a string whose length is a multiple of four.
    formats = re.findall(r'^!\d+ = !\{!"\d+:\d+:(.*)"\}$', module, re.MULTILINE)
    if any(re.search(r"%[-+ #\d.]*s", text.replace("%%", "")) for text in formats):
        raise UnsupportedError("it gives printf a string, which LLVM miscompiles for AMD")
    module = define_casts(
        choices, module
    )  # the libraries' convert_ functions are plain casts
    return _OLD_ATOMIC.sub(lambda atomic: atomic[0] + _ORDINARY_MEMORY, module)
