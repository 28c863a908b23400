"""Cuts AMD's largest device library down to the functions that one program calls.

opencl.bc has every overload of every built-in. When clang links it, clang first gives the
processor's attributes to each of those functions, and that can take longer than compiling
the program. An excerpt is the same for all processors, so it is made only once.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ..clang.tool import UNOPTIMISED, Clang

_LARGE_LIBRARY = "opencl.bc"
_ISA_LIBRARY_PREFIX = "oclc_isa_version_"
# The symbol of a function that a module declares, unless it is one of LLVM's intrinsics.
_DECLARED_FUNCTION = re.compile(r'(?m)^declare [^@]*@(?!llvm\.)([\w$.]+|"[^"]*")\(')


def isa_library(processor: str) -> str:
    """Return the name of the device library that identifies a processor, such as gfx1100."""
    return f"{_ISA_LIBRARY_PREFIX}{processor.removeprefix('gfx')}.bc"


class Excerpts:
    """Makes small copies of the device libraries in `libraries`.

    `version` identifies those libraries and clang in the build cache.
    """

    def __init__(self, clang: Clang, libraries: Path, version: str) -> None:
        self._clang = clang
        self._libraries = libraries
        self._version = version
        # clang chooses among the small "control" libraries by the program's flags.
        controls = [file.name for file in libraries.glob("oclc_*.bc")]
        self._copied_whole = ["ocml.bc", "ockl.bc"]
        self._copied_whole += [
            name for name in controls if not name.startswith(_ISA_LIBRARY_PREFIX)
        ]

    def write(self, folder: Path, module: str, processor: str) -> None:
        """Fill the new `folder` with the libraries that an IR module needs on a processor."""
        symbols = sorted(_DECLARED_FUNCTION.findall(module))
        key = [_LARGE_LIBRARY, symbols, self._version]
        excerpt = self._clang.toolbox.shared_file(
            key, ".bc", lambda: self._extract(symbols)
        )
        folder.mkdir()
        shutil.copyfile(excerpt, folder / _LARGE_LIBRARY)
        for name in (*self._copied_whole, isa_library(processor)):
            shutil.copyfile(self._libraries / name, folder / name)

    def _extract(self, symbols: list[str]) -> bytes:
        """Return bitcode with these functions of the large library, and those that they call.

        The library is linked into a module that only declares the functions. The linker goes
        by their names, and copies them unchanged, in the order in which a program gets them.
        """
        # A function keeps its `unnamed_addr` only if the declaration has that too.
        declarations = [f"declare void @{symbol}() unnamed_addr\n" for symbol in symbols]
        library = str(self._libraries / _LARGE_LIBRARY)
        command = ["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-w", *UNOPTIMISED]
        command += ["-Xclang", "-mlink-bitcode-file", "-Xclang", library]
        command += ["-c", "-emit-llvm", "wanted.ll", "-o", "excerpt.bc"]
        with self._clang.toolbox.scratch() as folder:
            (folder / "wanted.ll").write_bytes("".join(declarations).encode())
            self._clang.run(command, folder)
            return (folder / "excerpt.bc").read_bytes()
