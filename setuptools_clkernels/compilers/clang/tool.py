"""The OpenCL C front end that the spirv, nvidia and amd targets share."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from ...project.programs import SourceProgram
from ..base import CompileError, MissingToolError, NoArtifact, NotTried, UnsupportedError
from ..toolbox import Toolbox
from .device_macros import Profile

LIBRARY = Path(__file__).parents[1] / "library"

# What every device that these targets serve has.
COMMON_FEATURES = (
    "__ENDIAN_LITTLE__",
    "__IMAGE_SUPPORT__",
    "__opencl_c_3d_image_writes",
    "__opencl_c_fp64",
    "__opencl_c_images",
    "__opencl_c_int64",
    "cl_khr_3d_image_writes",
    "cl_khr_byte_addressable_store",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
)

# Only these reach a tool. -cl-kernel-arg-info is left out: OpenCL promises that
# information for source builds alone.
MODELLED_FLAGS = frozenset(
    (
        "-cl-denorms-are-zero",
        "-cl-fast-relaxed-math",
        "-cl-finite-math-only",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-cl-mad-enable",
        "-cl-no-signed-zeros",
        "-cl-single-precision-constant",
        "-cl-std=CL1.1",
        "-cl-std=CL1.2",
        "-cl-std=CL2.0",
        "-cl-std=CL3.0",
        "-cl-strict-aliasing",
        "-cl-uniform-work-group-size",
        "-cl-unsafe-math-optimizations",
        "-w",
    )
)

_NEEDS_AN_EXTENSION = re.compile(
    r"requires .*(support|extension|cl_khr_)|OpenCL C version \S+ does not support"
    r"|type '.*\bhalf'|'(half\d+|double\d*)'|call to 'v(load|store)\d+' is ambiguous"
    r"|undeclared (identifier|function) '(\w*(sub|work)_group_|(intel|amd|arm|qcom)_"
    r"|atomic_(fetch|load|store|init|exchange|compare|flag|work)|__builtin_|__nvvm_"
    r"|to_(global|local|private)|get_(\w+_linear_id|enqueued|default_queue)|ctz)"
)

# clang reads these, and they would make its output differ between machines.
_AMBIENT = ("CCC_OVERRIDE_OPTIONS", "CPATH", "C_INCLUDE_PATH", "ROCM_PATH", "HIP_PATH")


def modelled_flags(program: SourceProgram) -> Sequence[str]:
    if unknown := [f for f in program.options.flags if f not in MODELLED_FLAGS]:
        raise NotTried(
            f"the option {unknown[0]} is not modelled for prebuilt code; "
            "drop it, or narrow the kernel's targets"
        )
    return program.options.flags


def source_fault(log: str) -> NoArtifact:
    """What only some drivers offer is no fault of the source."""
    first = re.findall(r"error: (.*)", log)[:1]
    is_optional = any(map(_NEEDS_AN_EXTENSION.search, first))
    return (UnsupportedError if is_optional else CompileError)(short_log(log))


def short_log(log: str) -> str:
    lines = [line for line in log.splitlines() if not line.endswith(" generated.")]
    return "\n".join(line[:300] for line in lines[:20])


def package_file(package: str, *parts: str) -> Path | None:
    """A file in an installed package, which is not imported for this."""
    try:
        spec = importlib.util.find_spec(package)
    except ModuleNotFoundError:
        return None
    folders = (spec and spec.submodule_search_locations) or ()
    return next((f for folder in folders if (f := Path(folder, *parts)).exists()), None)


def executable(name: str) -> str:
    return f"{name}.exe" if sys.platform == "win32" else name


def kernel_names(ir: str) -> list[str]:
    return re.findall(r"^define [^@\n]*_kernel void @([\w$]+)\(", ir, re.MULTILINE)


def linking(*bitcode: Path) -> list[str]:
    """Arguments that link in what a program calls, and nothing else."""
    pairs = (("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(f)) for f in bitcode)
    return [argument for pair in pairs for argument in pair]


def demangle(symbol: str) -> str:
    """The name of an overloaded function, without its argument types."""
    found = re.match(r"_Z(\d+)(.*)", symbol)
    return found[2][: int(found[1])] if found else symbol


class Clang:
    def __init__(self, toolbox: Toolbox) -> None:
        zig = package_file("ziglang", executable("zig"))
        if zig is None:
            raise MissingToolError("clang is missing; run `pip install ziglang`")
        self.zig = zig
        self.toolbox = toolbox
        self.version = f"ziglang {importlib.metadata.version('ziglang')}"

    def front_end(
        self,
        program: SourceProgram,
        profile: Profile,
        arguments: Sequence[str],
        folder: Path,
    ) -> None:
        """Compile the author's text. A failure here is a fault in that text."""
        (folder / "program.cl").write_bytes(program.compilable.encode())
        defines = program.options.define_arguments()
        command = [*language(profile.features), *defines, *arguments, "program.cl"]
        command += ["-Xclang", "-fdeclare-opencl-builtins"]
        command += [f"-D__OPENCL_VERSION__={profile.opencl_version}"]
        # Drivers built on older clangs only warn of what this one calls errors.
        command += ["-Wno-everything", "-ferror-limit=5", "-fno-color-diagnostics"]
        status, log = self._run("clang", command, folder)
        if status and re.search(r":\d+:\d+: (fatal )?error: ", log):
            raise source_fault(log)
        _check(status, log)

    def library(self, name: str, profile: Profile, arguments: Sequence[str]) -> Path:
        """Our built-ins for a target as bitcode, compiled once."""

        def compile_library() -> bytes:
            command = [*language(profile.features), *arguments, "-cl-std=CL3.0", "-w"]
            # Only barriers are convergent, and each program decides on flushing.
            command += [
                "-Xclang",
                "-fno-convergent-functions",
                "-fdenormal-fp-math=dynamic",
            ]
            command += ["-c", "-emit-llvm", str(LIBRARY / f"{name}.cl"), "-o", "a.bc"]
            with self.toolbox.scratch() as folder:
                self.run(command, folder)
                return (folder / "a.bc").read_bytes()

        return self.toolbox.shared_file([name, self.version], ".bc", compile_library)

    def run(
        self, arguments: Sequence[str | Path], folder: Path, tool: str = "clang"
    ) -> None:
        """A later stage. A failure here is a limit of the tool."""
        _check(*self._run(tool, arguments, folder))

    def _run(
        self, tool: str, arguments: Sequence[str | Path], folder: Path
    ) -> tuple[int, str]:
        if tool == "clang":
            arguments = ["--no-default-config", "-fno-crash-diagnostics", *arguments]
        command = [self.zig, tool, *arguments]
        return self.toolbox.run(command, folder, dict.fromkeys(_AMBIENT))


def language(features: Collection[str]) -> list[str]:
    """The arguments that select OpenCL C with exactly these features."""
    # Left alone, clang claims nearly every extension of every vendor.
    extensions = [f for f in features if f.startswith(("cl_", "__opencl_c_"))]
    return [
        *("-x", "cl", "-nostdinc", "-cl-no-stdinc"),
        *("-include", str(LIBRARY / "opencl_types.h")),
        *("-Xclang", ",+".join(["-cl-ext=-all", *extensions])),
        *(f"-D{name}=1" for name in features if not name.startswith("__opencl_c_")),
        # Drivers take a plain `inline` function as defined. C99 does not.
        "-fgnu89-inline",
    ]


def _check(status: int, log: str) -> None:
    if status:
        causes = [line for line in log.splitlines() if "error" in line.lower()]
        cause = short_log("\n".join(causes[:3]) or log)
        raise UnsupportedError(f"clang could not finish: {cause}")
