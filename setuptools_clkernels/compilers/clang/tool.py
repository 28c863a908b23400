"""Runs clang and lld, which come with the `ziglang` package."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ...processes import Finished
from ..errors import MissingToolError, NoArtifact, UnsupportedError
from ..toolbox import Toolbox

LIBRARY = Path(__file__).parents[1] / "library"
UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")

# The features that every device of the offline targets has.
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

# These variables are unset, because they would make clang's output differ between machines.
_ENVIRONMENT = dict.fromkeys(
    ("CCC_OVERRIDE_OPTIONS", "CPATH", "C_INCLUDE_PATH", "ROCM_PATH", "HIP_PATH")
)
_ALWAYS = ("--no-default-config", "-fno-crash-diagnostics", "-fno-color-diagnostics")

_ERROR_IN_SOURCE = re.compile(r"(?m)^(\S.*?:\d+):\d+: (?:fatal )?error: (.*)")
_ANY_ERROR = re.compile(r"\berror\b ?:")
_TOO_MUCH_MEMORY = re.compile(
    r"\b(\w+ memory) \((\d+)\) exceeds limit \((\d+)\) in \w+ '(.*?)'"
)
# Limits on how much of a log goes into a message.
_MOST_LINES = 20
_MOST_COLUMNS = 300
_MOST_CAUSES = 3


class Clang:
    """The installed clang. Raises MissingToolError if `ziglang` is not installed."""

    def __init__(self, toolbox: Toolbox) -> None:
        zig = package_file("ziglang", executable("zig"))
        if zig is None:
            raise MissingToolError("clang is missing; require `setuptools-clkernels[all]`")
        self.zig = zig
        self.toolbox = toolbox
        self.version = f"ziglang {importlib.metadata.version('ziglang')}"

    def library(self, name: str, arguments: Sequence[str]) -> Path:
        """Return a bitcode file for `library/<name>.cl`, compiling it unless it is cached."""

        def compile_library() -> bytes:
            command = [*language(COMMON_FEATURES), *arguments, "-cl-std=CL3.0", "-w"]
            # Only the barriers are convergent.
            command += ["-Xclang", "-fno-convergent-functions"]
            # Each program decides for itself whether denormals are flushed to zero.
            command += ["-fdenormal-fp-math=dynamic"]
            # A vector argument may have uninitialised lanes.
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
        """Run clang, or another `tool` of ziglang, and return its log.

        If the tool fails, this raises `refusal(log)`, or by default UnsupportedError.
        """
        command = self._command(tool, arguments)
        return self.toolbox.check(command, folder, refusal or unfinished, _ENVIRONMENT)

    def attempt(
        self, arguments: Sequence[str], folder: Path, into: str | None = None
    ) -> Finished:
        """Run clang, and return its exit status and its log even if it fails."""
        command = self._command("clang", arguments)
        return self.toolbox.run(command, folder, _ENVIRONMENT, into)

    def answer(self, arguments: Sequence[str], folder: Path, into: str) -> str:
        """Run clang and return its standard output, even if the source has errors.

        The output passes through the file `into`. Raises UnsupportedError if clang stops early.
        """
        status, log = self.attempt([*arguments, "-w", "-ferror-limit=0"], folder, into)
        if status:
            has_read_all = status == 1 and "fatal error" not in log
            if not has_read_all or not source_errors(log):
                raise unfinished(log)
        return (folder / into).read_text("utf-8", "replace")

    def _command(self, tool: str, arguments: Sequence[str]) -> list[str]:
        fixed_arguments = _ALWAYS if tool == "clang" else ()
        return [str(self.zig), tool, *fixed_arguments, *arguments]


class Stages:
    """A sequence of files in one folder, where each file is made from the one before."""

    def __init__(self, clang: Clang, first: Path) -> None:
        self.clang = clang
        self.last = first

    @property
    def text(self) -> str:
        """The text of the latest file."""
        return self.last.read_text("utf-8", "replace")

    def edit(self, name: str, change: Callable[[str], str]) -> None:
        """Make the file `name` by applying `change` to the text of the latest file."""
        changed = change(self.text)
        self.last = self.last.with_name(name)
        self.last.write_bytes(changed.encode())

    def run(self, name: str, arguments: Sequence[str], tool: str = "clang") -> None:
        """Make the file `name` by running a tool on the latest file."""
        self.clang.run([*arguments, self.last.name, "-o", name], self.last.parent, tool)
        self.last = self.last.with_name(name)


def language(features: Collection[str]) -> list[str]:
    """Return the arguments that make clang compile OpenCL C with exactly these features."""
    # By default, clang enables nearly every extension of every vendor.
    extensions = "-cl-ext=-all"
    for feature in sorted(features):
        if feature.startswith(("cl_", "__opencl_c_")):
            extensions += f",+{feature}"
    arguments = ["-x", "cl", "-nostdinc", "-cl-no-stdinc"]
    arguments += ["-include", str(LIBRARY / "opencl_types.h")]
    arguments += ["-Xclang", extensions]
    # Drivers treat a plain `inline` function as a definition. C99 does not.
    arguments += ["-fgnu89-inline"]
    return arguments


def linking(*bitcode: Path) -> list[str]:
    """Return the arguments that link in only those library functions that a program calls."""
    arguments = []
    for file in bitcode:
        arguments += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(file)]
    return arguments


class LoggedError(NamedTuple):
    """An error that a compiler reported for one line of the source."""

    location: str  # as `file:line`
    message: str


def source_errors(log: str) -> list[LoggedError]:
    """List the errors in a compiler's log that point to a line of the source."""
    return [LoggedError(*error) for error in _ERROR_IN_SOURCE.findall(log)]


def unfinished(log: str) -> UnsupportedError:
    """Return the error to raise when clang fails for another reason than invalid source."""
    if "constraint 'n'" in log or "constraint 'i'" in log:
        return UnsupportedError(
            "it picks an image, a sampler or an asm constant at run time"
        )
    if excess := _TOO_MUCH_MEMORY.search(log):
        memory, used, limit, kernel = excess.groups()
        return UnsupportedError(
            f"{kernel} needs {used} bytes of {memory}, and {limit} is the limit"
        )
    causes = [line for line in log.splitlines() if "error" in line.lower()]
    cause = short_log("\n".join(causes[:_MOST_CAUSES]) or log)
    return UnsupportedError(f"clang could not finish: {cause}")


def short_log(log: str) -> str:
    """Shorten a compiler's log for a message, starting at its first error."""
    lines = [line for line in log.splitlines() if not line.endswith(" generated.")]
    for number, line in enumerate(lines):
        if _ANY_ERROR.search(line):
            lines = lines[number:]
            break
    return "\n".join(line[:_MOST_COLUMNS] for line in lines[:_MOST_LINES])


def package_file(package: str, *parts: str) -> Path | None:
    """Find a file in an installed package without importing it. Returns None if it is missing."""
    try:
        spec = importlib.util.find_spec(package)
    except ModuleNotFoundError:
        return None
    if spec is None:
        return None
    for folder in spec.submodule_search_locations or ():
        file = Path(folder, *parts)
        if file.exists():
            return file
    return None


def executable(name: str) -> str:
    """Return the file name of a program on this platform: on Windows it ends in `.exe`."""
    return f"{name}.exe" if sys.platform == "win32" else name
