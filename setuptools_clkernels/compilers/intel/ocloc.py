"""Finds and runs `ocloc`, the offline compiler of Intel's GPU driver.

ocloc identifies a kind of GPU by its "IP version", such as 12.0.0.
"""

from __future__ import annotations

import platform
import re
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ...messages import say
from ...processes import Finished
from ...runtime.variables import variables_of
from ...toolchain.installing import UnavailableError, folder_of
from ...toolchain.pins import pinned_tool
from ..errors import MissingToolError, ToolError
from ..toolbox import Toolbox

_IP_VERSION = re.compile(r"^\d+\.\d+\.\d+$", re.MULTILINE)
# Intel's releases after 24.35 have dropped Gen8 to Gen11.
_LEGACY_DEVICE = re.compile(r"(bdw|skl|kbl|cfl|apl|bxt|glk|whl|aml|cml|icl|lkf|ehl|jsl).*")


class Ocloc:
    """One release of ocloc. `command` starts it."""

    def __init__(
        self, command: Sequence[str | Path], toolbox: Toolbox, unset: Sequence[str] = ()
    ) -> None:
        self._command = command
        self._toolbox = toolbox
        # ocloc obeys the driver's environment variables. They are unset for it, because the
        # code is for users who set none of them.
        variables = [name for name, _ in variables_of("intel", is_gpu=True)]
        self._environment = dict.fromkeys(["NEOReadDebugKeys", *variables, *unset])
        self.ip_version = cache(self._ask_ip_version)
        self.help = self._ask("compile", "--help")
        self.release = self._ask("query", "OCL_DRIVER_VERSION")
        self.version = f"ocloc {self.release}"

    def run(self, arguments: Sequence[str], folder: Path) -> Finished:
        """Run ocloc in `folder`, and return its status and its log."""
        return self._toolbox.run([*self._command, *arguments], folder, self._environment)

    def _ask(self, *arguments: str) -> str:
        """Run a command that only gives information, and return its answer."""
        with self._toolbox.job(), self._toolbox.scratch() as folder:
            try:
                output = self.run(arguments, folder).output
            except ToolError as error:
                raise MissingToolError(str(error)) from None
            # `ocloc query NAME` writes its answer to a file called NAME.
            answer_file = folder / arguments[-1]
            if answer_file.exists():
                return answer_file.read_text("utf-8").strip("\0\n")
            return output

    def _ask_ip_version(self, device: str) -> str | None:
        """Return the IP version for a device name, or None if ocloc does not know the name."""
        versions = _IP_VERSION.findall(self._ask("ids", device))
        return versions[-1] if versions else None


class OclocFinder:
    """Chooses the ocloc for each GPU: a pinned release if it can be had, or the installed one.

    Raises MissingToolError at once if there can be neither.
    """

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._pinned = cache(self._fetch)
        self._fetch_problem = ""
        has_packages = sys.platform == "linux" and platform.machine() == "x86_64"
        self.uses_pins = toolbox.may_fetch and has_packages
        path = shutil.which("ocloc")
        self._path = Path(path).absolute() if path else None
        self.installed = cache(self._start_installed)
        if not (self._path or self.uses_pins):
            remedy = "name intel or all in `targets`, and the build fetches it from Debian"
            if not has_packages:
                remedy = "install it, or use a bundle that was made on Linux x86-64"
            raise MissingToolError(f"ocloc is not on PATH; {remedy}")

    def for_device(self, device: str) -> Ocloc:
        """Return the ocloc for a device name such as tgllp. Raises MissingToolError."""
        name = "ocloc-legacy" if _LEGACY_DEVICE.fullmatch(device) else "ocloc"
        pinned = self._pinned(name) if self.uses_pins else None
        return pinned or self.installed()

    def _start_installed(self) -> Ocloc:
        if not self._path:
            raise MissingToolError(f"ocloc is not on PATH, and {self._fetch_problem}")
        if self._fetch_problem:
            say(f"the pinned ocloc could not be fetched, so {self._path} is used")
        return Ocloc([self._path], self._toolbox)

    def _fetch(self, name: str) -> Ocloc | None:
        try:
            folder = folder_of(pinned_tool(name))
        except UnavailableError as error:
            self._fetch_problem = self._fetch_problem or str(error)
            return None
        # It needs a newer C library than most systems have, so that is in the folder too.
        # The dynamic linker replaces $ORIGIN by the program's folder.
        linker: list[str | Path] = [
            folder / "ld-linux-x86-64.so.2",
            "--library-path",
            "$ORIGIN",
        ]
        program = next(folder.glob("ocloc*"))
        return Ocloc([*linker, program], self._toolbox, unset=["LD_PRELOAD"])
