"""zebin for Intel GPUs, from `ocloc`, which runs the driver's own compiler."""

from __future__ import annotations

import io
import re
import shutil
from functools import cache
from pathlib import Path

from elftools.elf.elffile import ELFFile

from ...project.programs import SourceProgram
from ..base import Compiled, Compiler, MissingToolError, ToolError, UnsupportedError
from ..clang.device_macros import Profile, requirements, tested_features
from ..clang.tool import modelled_flags, short_log, source_fault
from ..toolbox import Toolbox

DEFAULT_DEVICES = (
    *("tgllp", "adl-s", "adl-p", "acm-g10", "pvc"),
    *("mtl-u", "arl-h", "bmg-g21", "ptl-h"),
)
_MARK = "clkernels-defines"


class Intel(Compiler):
    def __init__(self, toolbox: Toolbox) -> None:
        ocloc = shutil.which("ocloc")
        if ocloc is None:
            raise MissingToolError(
                "ocloc is not on PATH; install Intel's intel-ocloc package "
                "(intel-opencl-icd on Debian 12), or use a bundle"
            )
        self.ocloc = Path(ocloc).absolute()
        self.toolbox = toolbox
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
        found = re.findall(r"^\d+\.\d+\.\d+$", self._ask("ids", device), re.MULTILINE)
        return found[-1] if found else None

    def expand(self, request: str) -> list[str]:
        if request == "intel":
            return [f"intel:{name}" for name in DEFAULT_DEVICES if self._ip_version(name)]
        if not self._ip_version(request.partition(":")[2]):
            raise MissingToolError(
                f"{self.version} does not know {request}; "
                "check the name with `ocloc ids`, or install a newer ocloc"
            )
        return [request]

    def compile(self, program: SourceProgram, target: str) -> Compiled:
        ip_version = self._ip_version(target.partition(":")[2]) or ""
        options = [*program.options.define_arguments(), *modelled_flags(program)]
        # Refuse what no device query could settle before spending time on it.
        requirements(program, Profile(300, (), knows_vendor=True))
        command = ["compile", "-file", "program.cl", "-device", ip_version]
        command += ["--format", "zebin", "-output", "program", "-output_no_suffix"]
        command += ["-options", " ".join(options)] if options else []
        # The OpenCL driver throws away bindless code, which is ocloc's default where
        # the device allows it. From IP version 35 there is no other kind.
        if "-stateful_address_mode" in self._help and int(ip_version.split(".")[0]) < 35:
            command += ["-stateful_address_mode", "bindful"]
        with self.toolbox.scratch() as folder:
            (folder / "program.cl").write_bytes(program.compilable.encode())
            status, log = self.toolbox.run([self.ocloc, *command], folder)
            if status:
                in_source = re.search(r":\d+:\d+: error: ", log)
                log = short_log(log.partition("\nBuild failed")[0])
                raise source_fault(log) if in_source else UnsupportedError(log)
            # Releases differ on the suffix.
            outputs = (folder / name for name in ("program.bin", "program"))
            code = next(file for file in outputs if file.exists()).read_bytes()
        profile = Profile(300, self._defined(program, ip_version), knows_vendor=True)
        requires = requirements(program, profile)._replace(architecture=ip_version)
        return Compiled(target, "native", code, _kernel_names(code), requires)

    def _defined(self, program: SourceProgram, ip_version: str) -> list[str]:
        """Which of the feature macros that the program tests this compiler defines."""
        if not (tested := tested_features(program)):
            return []
        probe = "".join(f"#ifdef {n}\n#warning {_MARK} {n}\n#endif\n" for n in tested)
        command = ["compile", "-file", "probe.cl", "-device", ip_version]
        if standard := program.options.standard:
            command += ["-options", f"-cl-std={standard}"]
        with self.toolbox.scratch() as folder:
            (folder / "probe.cl").write_bytes(f"{probe}kernel void k() {{}}\n".encode())
            status, log = self.toolbox.run([self.ocloc, *command], folder)
        if status:
            raise UnsupportedError(short_log(log))
        return re.findall(rf"warning: {_MARK} (\w+)", log)


def _kernel_names(zebin: bytes) -> list[str]:
    sections = (section.name for section in ELFFile(io.BytesIO(zebin)).iter_sections())
    names = (name[6:] for name in sections if name.startswith(".text."))
    return [name for name in names if name != "Intel_Symbol_Table_Void_Program"]
