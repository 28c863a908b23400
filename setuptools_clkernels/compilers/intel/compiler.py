"""Makes native code for Intel's GPUs with `ocloc`, which runs the driver's own compiler.

The code is in Intel's ELF format, zebin.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...config.targets import Target
from ...late_defines import calls
from ...project.programs import SourceProgram
from ...runtime.digests import digest, encode
from ...runtime.options import Options
from ...runtime.source import compilable
from ..base import Compiled, Compiler
from ..clang import macro_tables
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import Clang
from ..errors import MissingToolError, UnsupportedError
from ..toolbox import Toolbox, whole_elf
from . import late_values, zebin
from .logs import error_from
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

# GPUs before this major IP version have only Intel's legacy driver, which has other macros.
_FIRST_CURRENT_VERSION = 12
# From this major IP version on, GPUs run only bindless code.
_FIRST_BINDLESS_ONLY_VERSION = 35


class _Source(NamedTuple):
    """What ocloc compiles, apart from the words that its late defines read."""

    text: str
    options: Options
    late_types: Mapping[str, str]


class Intel(Compiler):
    """Makes native code for the targets `intel:...`."""

    takes_late_defines = True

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
        """Compile a program with ocloc.

        clang only works out the program's requirements, and checks how it uses late defines.
        """
        ocloc = self.oclocs.for_device(target.architecture)
        ip_version = ocloc.ip_version(target.architecture) or ""
        dialect = self._dialect(ocloc, ip_version)
        modelled_flags(program, dialect)  # raises for an option that we do not understand
        source = _Source(program.text, program.options, program.late_types)
        with self.toolbox.scratch() as folder:
            front_end = FrontEnd(self.clang, program, dialect, folder)
            requires = front_end.requirements()
            front_end.check_late_defines()
            markers = late_values.markers(program.late_types)
            code = _run_ocloc(ocloc, ip_version, source, folder, "program", markers)
            if program.late_types:
                self._check_late_values(ocloc, ip_version, source, folder, code)
        requires = requires._replace(architecture=ip_version)
        kernels = zebin.kernel_names(code)
        return Compiled(target, "native", code, kernels, requires, from_driver=True)

    def _check_late_values(
        self, ocloc: Ocloc, ip_version: str, source: _Source, folder: Path, code: bytes
    ) -> None:
        """Raise UnsupportedError unless the loader can set the late defines in `code`."""

        def check_probe() -> bytes:
            probe = _Source(late_values.PROBE_TEXT, Options(), late_values.PROBE_TYPES)
            compiling = partial(_run_ocloc, ocloc, ip_version, probe, folder, "late-probe")
            late_values.check_probe(compiling)
            return b""

        def check_program() -> bytes:
            compiling = partial(_run_ocloc, ocloc, ip_version, source, folder, "late-check")
            late_values.check_program(code, source.late_types, compiling)
            return b""

        self.toolbox.cached(["late probe", ocloc.version, ip_version], check_probe)
        # Related GPUs often get the very same code, and one check then serves them all.
        sections = {name: digest(data) for name, data in zebin.behaviour(code).items()}
        self.toolbox.cached(["late values", ocloc.version, source, sections], check_program)

    def _dialect(self, ocloc: Ocloc, ip_version: str) -> Dialect:
        """Describe the OpenCL C that a release of ocloc accepts for one kind of GPU."""
        year_and_week = ".".join(ocloc.release.split(".")[:2])
        macros = partial(self._predefined_macros, ocloc, ip_version)
        arguments = ["-target", "spir64"]
        # Our headers need the type double, so clang always has it. ocloc refuses it for a GPU
        # without doubles, and there reads a literal such as 0.1 as a float.
        if "cl_khr_fp64" not in macros(macro_tables.DEFAULT):
            arguments.append("-cl-single-precision-constant")
        is_legacy = _major(ip_version) < _FIRST_CURRENT_VERSION
        table = "intel/intel-gpu-legacy" if is_legacy else "intel/intel-gpu"
        return Dialect(
            name=f"{ocloc.version} for {ip_version}",
            arguments=arguments,
            tables=[macro_tables.table(table)],
            releases=[f"intel {year_and_week}"],
            macros=macros,
            hidden_features=("cl_khr_fp64", "__opencl_c_fp64"),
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
            raise UnsupportedError(str(error_from(log)))
        return encode(macros)


def _run_ocloc(
    ocloc: Ocloc,
    ip_version: str,
    source: _Source,
    folder: Path,
    name: str,
    words: late_values.Words,
) -> bytes:
    """Compile a source whose late defines read `words`. Its files in `folder` get `name`."""
    text = compilable(source.text, source.options, folder, is_cwd=True)
    if source.late_types:
        macros = [macro.partition("(")[0] for macro, _ in source.options.defines]
        text = calls.for_intels_compiler(source.late_types, words, macros) + text
    (folder / f"{name}.cl").write_bytes(text.encode())
    arguments = _compile_arguments(ocloc, ip_version, source.options, name)
    status, log = ocloc.run(arguments, folder)
    if status:
        raise error_from(log)
    return _read_output(folder, name)


def _compile_arguments(
    ocloc: Ocloc, ip_version: str, options: Options, name: str
) -> list[str]:
    """Return the arguments with which ocloc compiles the file `name`.cl."""
    arguments = ["compile", "-file", f"{name}.cl", "-device", ip_version]
    arguments += ["--format", "zebin", "-output", name, "-output_no_suffix"]
    if build_options := options.arguments():
        arguments += ["-options", " ".join(build_options)]
    # By default ocloc makes bindless code if the GPU allows it. The OpenCL driver throws
    # such code away, unless the GPU supports no other kind.
    has_a_choice = _major(ip_version) < _FIRST_BINDLESS_ONLY_VERSION
    if has_a_choice and "-stateful_address_mode" in ocloc.help:
        arguments += ["-stateful_address_mode", "bindful"]
    return arguments


def _major(ip_version: str) -> int:
    return int(ip_version.partition(".")[0])


def _read_output(folder: Path, name: str) -> bytes:
    """Read the zebin file that ocloc has written into `folder`."""
    # Releases of ocloc differ in whether they add a suffix to the output's name.
    files = [folder / f"{name}.bin", folder / name]
    output = next(file for file in files if file.exists())
    code = whole_elf(output.read_bytes())
    if not zebin.is_zebin(code):  # as for apl, glk and ehl, whatever format is asked for
        raise UnsupportedError("ocloc cannot write the format zebin for this GPU")
    return code
