"""Makes zebin for Intel's GPUs with `ocloc`, which runs the driver's own compiler."""

from __future__ import annotations

import io
import json
import re
import shutil
from functools import cache, partial
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ...config.targets import Target
from ...project.programs import SourceProgram
from ...runtime.digests import encode
from ...runtime.source import compilable
from ...runtime.variables import variables_of
from ..base import Compiled, Compiler
from ..clang import macro_tables
from ..clang.dialects import Dialect
from ..clang.front_end import FrontEnd, modelled_flags
from ..clang.tool import Clang, short_log, source_errors
from ..errors import CompileError, MissingToolError, ToolError, UnsupportedError
from ..toolbox import Toolbox, whole_elf

DEFAULT_DEVICES = (
    *("tgllp", "rkl", "adl-s", "adl-p", "adl-n", "dg1", "acm-g10", "pvc"),
    *("mtl-u", "arl-h", "bmg-g21", "ptl-h"),
)


class Intel(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        ocloc = shutil.which("ocloc")
        if ocloc is None:
            raise MissingToolError(
                "ocloc is not on PATH; install intel-opencl-icd, and from Debian 13 on "
                "intel-ocloc as well, or use a bundle"
            )
        self.ocloc = Path(ocloc).absolute()
        self.toolbox = toolbox
        # ocloc reads these as the driver does, and its code is for users who set none.
        variables = variables_of("intel", is_gpu=True)
        self._plainly = dict.fromkeys(["NEOReadDebugKeys", *dict(variables)])
        self.clang = Clang(toolbox)
        self._ip_version = cache(self._ask_ip_version)
        self._help = self._ask("compile", "--help")
        self.version = f"ocloc {self._ask('query', 'OCL_DRIVER_VERSION')}"

    def _ask(self, *arguments: str) -> str:
        with self.toolbox.scratch() as folder:
            try:
                output = self.toolbox.run([self.ocloc, *arguments], folder).output
            except ToolError as error:
                raise MissingToolError(str(error)) from None
            answer = folder / arguments[-1]  # `query` answers in a file
            return answer.read_text("utf-8").strip("\0\n") if answer.exists() else output

    def _ask_ip_version(self, device: str) -> str | None:
        versions = re.findall(r"^\d+\.\d+\.\d+$", self._ask("ids", device), re.MULTILINE)
        return versions[-1] if versions else None

    def expand(self, request: Target) -> list[Target]:
        return [request] if request.architecture else list(map(request.at, DEFAULT_DEVICES))

    def check(self, target: Target) -> None:
        if not self._ip_version(target.architecture):
            raise MissingToolError(
                f"{self.version} does not know {target}; check the name with `ocloc ids`, "
                "install a newer ocloc, or name the others in `targets`"
            )

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        ip_version = self._ip_version(target.architecture) or ""
        dialect = Dialect(
            name=f"{self.version} for {ip_version}",
            arguments=("-target", "spir64"),
            tables=[macro_tables.table("intel/intel-gpu")],
            releases=["intel 26.27"],
            macros=partial(self._macros, ip_version),
        )
        modelled_flags(program, dialect)
        options = program.options.arguments()
        command = ["compile", "-file", "program.cl", "-device", ip_version]
        command += ["--format", "zebin", "-output", "program", "-output_no_suffix"]
        command += ["-options", " ".join(options)] if options else []
        # The OpenCL driver throws away bindless code, which is ocloc's default where
        # the device allows it. From IP version 35 there is no other kind.
        if "-stateful_address_mode" in self._help and int(ip_version.split(".")[0]) < 35:
            command += ["-stateful_address_mode", "bindful"]
        with self.toolbox.scratch() as folder:
            requires = FrontEnd(self.clang, program, dialect, folder).requirements()
            text = compilable(program.text, program.options, folder, is_cwd=True)
            (folder / "program.cl").write_bytes(text.encode())
            self.toolbox.check([self.ocloc, *command], folder, _refusal, self._plainly)
            # Releases differ on the suffix.
            outputs = (folder / name for name in ("program.bin", "program"))
            code = whole_elf(next(file for file in outputs if file.exists()).read_bytes())
        requires = requires._replace(architecture=ip_version)
        return Compiled(
            target, "native", code, _kernel_names(code), requires, from_driver=True
        )

    def _macros(self, ip_version: str, standard: str) -> macro_tables.Macros:
        """Ask what this ocloc defines for a device, which another release may not."""

        def ask() -> bytes:
            command = ["compile", "-file", "probe.cl", "-device", ip_version, "-spv_only"]
            if standard != macro_tables.DEFAULT:
                command += ["-options", f"-cl-std={standard}"]
            probe = macro_tables.probe_text(sorted(macro_tables.known_names()))
            with self.toolbox.scratch() as folder:
                (folder / "probe.cl").write_bytes(f"{probe}kernel void k() {{}}\n".encode())
                _, log = self.toolbox.run([self.ocloc, *command], folder, self._plainly)
            if "__OPENCL_VERSION__" not in (macros := macro_tables.read_probe(log)):
                raise UnsupportedError(short_log(log))
            return encode(macros)

        file = self.toolbox.shared_file([self.version, ip_version, standard], ".json", ask)
        return dict(json.loads(file.read_bytes()))


def _refusal(log: str) -> CompileError | UnsupportedError:
    kind = CompileError if source_errors(log) else UnsupportedError
    return kind(short_log(log.partition("\nBuild failed")[0]))


def _kernel_names(zebin: bytes) -> list[str]:
    sections = (section.name for section in ELFFile(io.BytesIO(zebin)).iter_sections())
    names = (name[6:] for name in sections if name.startswith(".text."))
    return [name for name in names if name != "Intel_Symbol_Table_Void_Program"]
