"""Runs the clang and the lld that ziglang carries."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ...processes import Finished
from ..errors import MissingToolError, NoArtifact, UnsupportedError
from ..toolbox import Toolbox

LIBRARY = Path(__file__).parents[1] / "library"
UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")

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

# clang reads these, and they would make its output differ between machines.
_AMBIENT = ("CCC_OVERRIDE_OPTIONS", "CPATH", "C_INCLUDE_PATH", "ROCM_PATH", "HIP_PATH")
_ENVIRONMENT = dict.fromkeys(_AMBIENT)
_ALWAYS = ("--no-default-config", "-fno-crash-diagnostics", "-fno-color-diagnostics")


class Clang:
    def __init__(self, toolbox: Toolbox) -> None:
        zig = package_file("ziglang", executable("zig"))
        if zig is None:
            raise MissingToolError("clang is missing; run `pip install ziglang`")
        self.zig = zig
        self.toolbox = toolbox
        self.version = f"ziglang {importlib.metadata.version('ziglang')}"

    def library(self, name: str, arguments: Sequence[str]) -> Path:
        """Compile `library/<name>.cl` to bitcode, once, and return that file."""

        def compile_library() -> bytes:
            command = [*language(COMMON_FEATURES), *arguments, "-cl-std=CL3.0", "-w"]
            # Only barriers are convergent, and each program decides on flushing.
            command += [
                "-Xclang",
                "-fno-convergent-functions",
                "-fdenormal-fp-math=dynamic",
            ]
            # An argument may have lanes that are not set.
            command += ["-Xclang", "-no-enable-noundef-analysis"]
            command += ["-c", "-emit-llvm", str(LIBRARY / f"{name}.cl"), "-o", "a.bc"]
            with self.toolbox.scratch() as folder:
                self.run(command, folder)
                return (folder / "a.bc").read_bytes()

        return self.toolbox.shared_file([name, self.version], ".bc", compile_library)

    def run(
        self,
        arguments: Sequence[str],
        folder: Path,
        tool: str = "clang",
        refusal: Callable[[str], NoArtifact] | None = None,
    ) -> str:
        """Run a stage that must succeed, and return its log."""
        command = [str(self.zig), tool, *(_ALWAYS if tool == "clang" else ()), *arguments]
        return self.toolbox.check(command, folder, refusal or unfinished, _ENVIRONMENT)

    def attempt(
        self, arguments: Sequence[str], folder: Path, into: str | None = None
    ) -> Finished:
        command = [str(self.zig), "clang", *_ALWAYS, *arguments]
        return self.toolbox.run(command, folder, _ENVIRONMENT, into)

    def answer(self, arguments: Sequence[str], folder: Path, into: str) -> str:
        """Return what clang prints about a text, which may well have errors in it."""
        status, log = self.attempt([*arguments, "-w", "-ferror-limit=0"], folder, into)
        if status and (status != 1 or "fatal error" in log or not source_errors(log)):
            raise unfinished(log)
        return (folder / into).read_text("utf-8", "replace")


def language(features: Collection[str]) -> list[str]:
    """Return the arguments that select OpenCL C with exactly these features."""
    # Left alone, clang claims nearly every extension of every vendor.
    extensions = [f for f in sorted(features) if f.startswith(("cl_", "__opencl_c_"))]
    return [
        *("-x", "cl", "-nostdinc", "-cl-no-stdinc"),
        *("-include", str(LIBRARY / "opencl_types.h")),
        *("-Xclang", ",+".join(["-cl-ext=-all", *extensions])),
        # Drivers take a plain `inline` function as defined. C99 does not.
        "-fgnu89-inline",
    ]


def linking(*bitcode: Path) -> list[str]:
    """Return the arguments that link in what a program calls, and nothing else."""
    pairs = (("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(f)) for f in bitcode)
    return [argument for pair in pairs for argument in pair]


def source_errors(log: str) -> list[tuple[str, str]]:
    """List the place and the words of each error that a log finds in a text."""
    return re.findall(r"^(\S.*?:\d+):\d+: (?:fatal )?error: (.*)", log, re.MULTILINE)


def unfinished(log: str) -> UnsupportedError:
    if "constraint 'n'" in log or "constraint 'i'" in log:
        return UnsupportedError(
            "it picks an image, a sampler or an asm constant at run time"
        )
    if excess := re.search(
        r"(\w+ memory) \((\d+)\) exceeds limit \((\d+)\) in \w+ '(.*?)'", log
    ):
        memory, used, limit, kernel = excess.groups()
        return UnsupportedError(
            f"{kernel} needs {used} bytes of {memory}, and {limit} is the limit"
        )
    causes = [line for line in log.splitlines() if "error" in line.lower()]
    cause = short_log("\n".join(causes[:3]) or log)
    return UnsupportedError(f"clang could not finish: {cause}")


def short_log(log: str) -> str:
    """Shorten a compiler's log to 20 lines, starting at its first error."""
    lines = [line for line in log.splitlines() if not line.endswith(" generated.")]
    errors = (
        number for number, line in enumerate(lines) if re.search(r"\berror\b ?:", line)
    )
    first = next(errors, 0)
    return "\n".join(line[:300] for line in lines[first : first + 20])


def package_file(package: str, *parts: str) -> Path | None:
    """Find a file in an installed package, which is not imported for this."""
    try:
        spec = importlib.util.find_spec(package)
    except ModuleNotFoundError:
        return None
    folders = (spec and spec.submodule_search_locations) or ()
    return next((f for folder in folders if (f := Path(folder, *parts)).exists()), None)


def executable(name: str) -> str:
    return f"{name}.exe" if sys.platform == "win32" else name


class Stages:
    def __init__(self, clang: Clang, first: Path) -> None:
        self.clang = clang
        self.last = first

    @property
    def text(self) -> str:
        return self.last.read_text("utf-8", "replace")

    def edit(self, name: str, change: Callable[[str], str]) -> None:
        changed = change(self.text)
        self.last = self.last.with_name(name)
        self.last.write_bytes(changed.encode())

    def run(self, name: str, arguments: Sequence[str], tool: str = "clang") -> None:
        self.clang.run([*arguments, self.last.name, "-o", name], self.last.parent, tool)
        self.last = self.last.with_name(name)
