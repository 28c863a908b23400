"""Makes code objects for AMD's ROCm and PAL drivers, in the same stages as those drivers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.digests import digest
from ..base import Compiled, Compiler
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.llvm_ir import functions
from ..clang.macro_tables import table
from ..clang.meaning import DriverChoices, define_casts
from ..clang.tool import UNOPTIMISED, Clang, Stages
from ..errors import MissingToolError, UnsupportedError
from ..toolbox import Toolbox
from .excerpts import Excerpts, isa_library
from .libraries import find_libraries

# From ROCm 6.4 on, the code for a "generic" processor runs on a whole family of GPUs.
# gfx1030 and gfx1100 cover the most common cards on older releases too, and AMD's driver for
# Windows lacks gfx12-generic. The other single processors are listed
# because they are faster with their own code.
DEFAULT_PROCESSORS = (
    "gfx9-generic",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx10-1-generic",
    "gfx10-3-generic",
    "gfx1030",
    "gfx11-generic",
    "gfx1100",
    "gfx12-generic",
    "gfx1200",
    "gfx1201",
)

_LIBRARY_FOLDER = "device-libraries"  # among the files of a job

# An atomic operation on global memory, as the device libraries before ROCm 7 write it.
_UNMARKED_ATOMIC = re.compile(
    r'^  %\S+ = atomicrmw \w+ ptr addrspace\(1\) .* syncscope\("agent-one-as"\) monotonic, '
    r"align \d$",
    re.MULTILINE,
)
_ORDINARY_MEMORY_MARKS = (
    ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}"
)
# The metadata node in which LLVM keeps the format string of a call of printf.
_PRINTF_FORMAT = re.compile(r'^!\d+ = !\{!"\d+:\d+:(.*)"\}$', re.MULTILINE)
_STRING_CONVERSION = re.compile(r"%[-+ #\d.]*s")


@cache
def dialect(processor: str) -> Dialect:
    """Describe the OpenCL C that AMD's driver accepts for a processor, such as gfx1100."""
    return Dialect(
        name="amd",
        arguments=("-target", "amdgcn-amd-amdhsa", f"-mcpu={processor}"),
        tables=[table("amd/rocm")],
        releases=["amd 3649."],
        # The tested release does not tell its preprocessor the processor, but others do.
        differs_by_release=r"__(gfx|GFX|amdgcn_|AMDGCN_|HAS_|GNUC)\w*|FP_FAST_FMA\w*",
        own_builtins="amdgcn",
        choices=DriverChoices(narrowest_cast=32, casts_bytes_as_signed=True),
    )


class Amd(Compiler):
    """Makes native code objects for the targets `amd:gfx...`."""

    takes_late_defines = True

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.libraries = find_libraries(toolbox, self.clang)
        libraries_digest = _digest_of_bitcode(self.libraries)
        self.version = f"{self.clang.version}, device libraries {libraries_digest[:12]}"
        self._excerpts = Excerpts(self.clang, self.libraries, self.version)

    def expand(self, request: Target) -> list[Target]:
        """Return the default targets for plain `amd`, or else the requested target."""
        if request.architecture:
            return [request]
        return [request.at(processor) for processor in DEFAULT_PROCESSORS]

    def check(self, target: Target) -> None:
        """Raise MissingToolError if the device libraries lack the target's processor."""
        if not (self.libraries / isa_library(target.architecture)).exists():
            raise MissingToolError(
                f"the device libraries in {self.libraries} do not know {target}; "
                "check the name, or install newer ones"
            )

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Compile a program to a code object for the target's processor."""
        processor = target.architecture
        amd_dialect = dialect(processor)
        flags = modelled_flags(program, amd_dialect)
        # The drivers make version 5 themselves, but a generic processor needs version 6.
        version = 6 if processor.endswith("-generic") else 5
        common = [*amd_dialect.arguments, "-O3", f"-mcode-object-version={version}"]
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, amd_dialect, folder)
            requires = front_end.requirements()
            stages = front_end.stages([*common, *flags, "-cl-kernel-arg-info"])
            kernels = [f.name for f in functions(stages.text) if f.is_kernel]
            self._run_back_end(stages, processor, common, flags, amd_dialect.choices)
            code = stages.last.read_bytes()
        requires = requires._replace(architecture=processor)
        return Compiled(target, "native", code, kernels, requires)

    def _run_back_end(
        self,
        stages: Stages,
        processor: str,
        common: Sequence[str],
        flags: Sequence[str],
        choices: DriverChoices,
    ) -> None:
        """Turn the front end's IR into a code object. Every run of clang gets `common`."""
        # The optimiser runs both before and after the libraries are linked. Without the
        # first run printf fails, and without the second the library calls are not inlined.
        to_ir = [*common, "-S", "-emit-llvm"]
        optimise = [*to_ir, "-nogpulib", "-mllvm", "-amdgpu-prelink"]
        link = [*to_ir, *flags, *UNOPTIMISED, f"--rocm-device-lib-path={_LIBRARY_FOLDER}"]
        to_object = [*common, "-nogpulib", "-mllvm", "-amdgpu-internalize-symbols", "-c"]
        stages.run("3-optimised.ll", optimise)
        self._excerpts.write(stages.last.with_name(_LIBRARY_FOLDER), stages.text, processor)
        stages.run("4-linked.ll", link)
        stages.edit("5-prepared.ll", partial(_prepare, choices))
        stages.run("6-program.o", to_object)
        stages.run("7-program.co", ["-shared", "--no-undefined"], "ld.lld")


def _digest_of_bitcode(folder: Path) -> str:
    files = sorted(folder.glob("*.bc"))
    return digest(b"".join(file.read_bytes() for file in files))


def _prepare(choices: DriverChoices, module: str) -> str:
    """Check and correct an IR module after the device libraries have been linked into it."""
    _check_printf_formats(module)
    # The convert_ functions of the libraries are plain casts, so they need this edit too.
    module = define_casts(choices, module)
    return _mark_global_atomics(module)


def _check_printf_formats(module: str) -> None:
    """Raise UnsupportedError if a format of printf has `%s`.

    LLVM drops the final NUL of a string argument whose length is a multiple of four.
    """
    for printf_format in _PRINTF_FORMAT.findall(module):
        if _STRING_CONVERSION.search(printf_format.replace("%%", "")):
            raise UnsupportedError(
                "it gives printf a string, which LLVM miscompiles for AMD"
            )


def _mark_global_atomics(module: str) -> str:
    """Mark each global atomic as an access to ordinary memory, as ROCm 7's libraries do.

    Older libraries have no such marks, and our clang then turns most atomics into loops.
    """
    return _UNMARKED_ATOMIC.sub(lambda atomic: atomic[0] + _ORDINARY_MEMORY_MARKS, module)
