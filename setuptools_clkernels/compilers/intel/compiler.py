"""Makes native code for Intel's GPUs with `ocloc`, which runs the driver's own compiler.

The code is in Intel's ELF format, zebin.
"""

from __future__ import annotations

import io
import json
from functools import partial
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.digests import encode
from ...runtime.source import compilable
from ..base import Compiled, Compiler
from ..clang import macro_tables
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import Clang, short_log, source_errors
from ..errors import CompileError, MissingToolError, UnsupportedError
from ..toolbox import Toolbox, whole_elf
from .ocloc import Ocloc, OclocFinder

# The Atom processors of Gen9 and Gen11 are left out: their driver uses 32-bit addresses.
DEFAULT_DEVICES = (
    "skl",
    "kbl",
    "cfl",
    "whl",
    "aml",
    "cml",
    "icllp",
    "tgllp",
    "rkl",
    "adl-s",
    "adl-p",
    "adl-n",
    "dg1",
    "acm-g10",
    "pvc",
    "mtl-u",
    "arl-h",
    "bmg-g21",
    "ptl-h",
)

# From this major IP version on, GPUs run only bindless code.
_FIRST_BINDLESS_ONLY_VERSION = 35
# Releases of ocloc differ in whether they add a suffix to the output's name.
_OUTPUT_NAMES = ("program.bin", "program")
_CODE_SECTION_PREFIX = ".text."  # followed by a kernel's name
_NOT_A_KERNEL = "Intel_Symbol_Table_Void_Program"


class Intel(Compiler):
    """Makes native code for the targets `intel:...`."""

    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.clang = Clang(toolbox)
        self.oclocs = OclocFinder(toolbox)
        is_pinned = self.oclocs.uses_pins
        self.version = "Debian's ocloc" if is_pinned else self.oclocs.installed().version

    def expand(self, request: Target) -> list[Target]:
        """Return the default targets for plain `intel`, or else the requested target."""
        if request.architecture:
            return [request]
        return [request.at(device) for device in DEFAULT_DEVICES]

    def check(self, target: Target) -> None:
        """Raise MissingToolError if there is no ocloc that knows the target's GPU."""
        ocloc = self.oclocs.for_device(target.architecture)
        if not ocloc.ip_version(target.architecture):
            raise MissingToolError(
                f"{ocloc.version} does not know that GPU; check the name with `ocloc ids`, "
                "or name the others in `targets`"
            )

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        """Return the versions of the tools that compile for `target`."""
        return [self.clang.version, self.oclocs.for_device(target.architecture).version]

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Compile a program with ocloc. clang only works out the program's requirements."""
        ocloc = self.oclocs.for_device(target.architecture)
        ip_version = ocloc.ip_version(target.architecture) or ""
        dialect = self._dialect(ocloc, ip_version)
        modelled_flags(program, dialect)  # raises for an option that we do not understand
        arguments = _compile_arguments(ocloc, program, ip_version)
        with self.toolbox.scratch() as folder:
            requires = FrontEnd(self.clang, program, dialect, folder).requirements()
            text = compilable(program.text, program.options, folder, is_cwd=True)
            (folder / "program.cl").write_bytes(text.encode())
            status, log = ocloc.run(arguments, folder)
            if status:
                raise _ocloc_error(log)
            code = _read_output(folder)
        requires = requires._replace(architecture=ip_version)
        kernels = _kernel_names(code)
        return Compiled(target, "native", code, kernels, requires, from_driver=True)

    def _dialect(self, ocloc: Ocloc, ip_version: str) -> Dialect:
        """Describe the OpenCL C that a release of ocloc accepts for one kind of GPU."""
        year_and_week = ".".join(ocloc.release.split(".")[:2])
        return Dialect(
            name=f"{ocloc.version} for {ip_version}",
            arguments=("-target", "spir64"),
            tables=[macro_tables.table("intel/intel-gpu")],
            releases=[f"intel {year_and_week}"],
            macros=partial(self._predefined_macros, ocloc, ip_version),
        )

    def _predefined_macros(
        self, ocloc: Ocloc, ip_version: str, standard: str
    ) -> macro_tables.Macros:
        """Return the macros that ocloc predefines for one kind of GPU.

        They differ between releases of ocloc, so a stored table would not be enough.
        """
        key = [ocloc.version, ip_version, standard]
        probe = partial(self._probe_macros, ocloc, ip_version, standard)
        file = self.toolbox.shared_file(key, ".json", probe)
        return dict(json.loads(file.read_bytes()))

    def _probe_macros(self, ocloc: Ocloc, ip_version: str, standard: str) -> bytes:
        """Compile a program that prints the predefined macros, and return them as JSON."""
        arguments = ["compile", "-file", "probe.cl", "-device", ip_version, "-spv_only"]
        if standard != macro_tables.DEFAULT:
            arguments += ["-options", f"-cl-std={standard}"]
        probe = macro_tables.probe_text(sorted(macro_tables.known_names()))
        probe += "kernel void k() {}\n"
        with self.toolbox.scratch() as folder:
            (folder / "probe.cl").write_bytes(probe.encode())
            _, log = ocloc.run(arguments, folder)
        macros = macro_tables.read_probe(log)
        if "__OPENCL_VERSION__" not in macros:
            raise UnsupportedError(short_log(log))
        return encode(macros)


def _compile_arguments(ocloc: Ocloc, program: SourceProgram, ip_version: str) -> list[str]:
    """Return the arguments with which ocloc compiles the file program.cl."""
    arguments = ["compile", "-file", "program.cl", "-device", ip_version]
    arguments += ["--format", "zebin", "-output", "program", "-output_no_suffix"]
    if options := program.options.arguments():
        arguments += ["-options", " ".join(options)]
    # By default ocloc makes bindless code if the GPU allows it. The OpenCL driver throws
    # such code away, unless the GPU supports no other kind.
    if "-stateful_address_mode" in ocloc.help:
        major_version = int(ip_version.split(".")[0])
        if major_version < _FIRST_BINDLESS_ONLY_VERSION:
            arguments += ["-stateful_address_mode", "bindful"]
    return arguments


def _ocloc_error(log: str) -> CompileError | UnsupportedError:
    """Make an error from ocloc's log. It is a CompileError if the source is at fault."""
    message = short_log(log.partition("\nBuild failed")[0])
    if source_errors(log):
        return CompileError(message)
    return UnsupportedError(message)


def _read_output(folder: Path) -> bytes:
    """Read the zebin file that ocloc has written into `folder`."""
    files = [folder / name for name in _OUTPUT_NAMES]
    output = next(file for file in files if file.exists())
    return whole_elf(output.read_bytes())


def _kernel_names(zebin: bytes) -> list[str]:
    names = []
    for section in ELFFile(io.BytesIO(zebin)).iter_sections():
        if section.name.startswith(_CODE_SECTION_PREFIX):
            names.append(section.name.removeprefix(_CODE_SECTION_PREFIX))
    return [name for name in names if name != _NOT_A_KERNEL]
