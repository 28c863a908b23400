"""Gives compilers one way to run a tool, scratch folders and the build cache."""

from __future__ import annotations

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from .. import processes
from ..config import Project, Settings
from ..project.captures import Capture
from ..runtime.cache import Cache, cache_root, write_whole
from ..runtime.digests import digest, encode
from ..runtime.errors import DamagedDataError
from ..runtime.source import MIB
from .errors import NoArtifact, ToolError

CACHE_BYTES = 2048 * MIB
COMMANDS_FILE = "commands.sh"


class Toolbox:
    """The tools and folders of one build.

    `keep`: a folder in which to leave each job's files. `verbose`: print commands.
    """

    def __init__(
        self,
        project: Project | None = None,
        keep: Path | None = None,
        *,
        verbose: bool = False,
        captures: Mapping[str, Capture] | None = None,
    ) -> None:
        self.project = project or Project(Path.cwd(), Settings())
        self.captures = captures or {}  # by program key
        self.keep = keep and keep.resolve()
        self._verbose = verbose
        self._cache = Cache(cache_root() / "builds-1", CACHE_BYTES)
        with contextlib.suppress(OSError):  # a project's code may be private
            self._cache.folder.mkdir(0o700, parents=True)
        # For this build only: the cause may be a full disk, and pass.
        self._failures: dict[str, NoArtifact] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._temporary = tempfile.TemporaryDirectory(prefix="clkernels-")
        self._shared = self.keep / "libraries" if self.keep else Path(self._temporary.name)
        self._shared.mkdir(parents=True, exist_ok=True)
        self._thread = threading.local()

    def __enter__(self) -> Toolbox:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._temporary.cleanup()

    @contextlib.contextmanager
    def job(self, *names: str) -> Iterator[None]:
        """Send the files that this thread makes meanwhile to `names`, if files are kept."""
        outer, folder = self._kept_folder(), None
        if self.keep and names:
            folder = self.keep.joinpath(*(re.sub(r"[^\w-]", "-", name) for name in names))
            if (folder / COMMANDS_FILE).exists():
                shutil.rmtree(folder)  # an earlier build's
            folder.mkdir(parents=True, exist_ok=True)
        self._thread.folder = folder
        try:
            yield
        finally:
            self._thread.folder = outer

    def _kept_folder(self) -> Path | None:
        return getattr(self._thread, "folder", None)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Give a folder for tools to run in.

        Tools run here on short relative names, so no build path gets into output.
        """
        if kept := self._kept_folder():
            yield kept
            return
        with tempfile.TemporaryDirectory(dir=self._temporary.name) as folder:
            yield Path(folder)

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str | None] | None = None,
        into: str | None = None,
    ) -> processes.Finished:
        """Run a tool in `folder`. `into` names a file there for its standard output."""
        seconds = self.project.settings.timeout
        name = Path(command[0]).stem
        self._note(shlex.join(map(str, command)) + (f" > {into}" if into else ""))
        try:
            finished = processes.run(command, folder, seconds, environment, into)
        except subprocess.TimeoutExpired:
            raise ToolError(
                f"{name} timed out after {seconds} s; raise tool.clkernels.timeout"
            ) from None
        except OSError as error:
            raise ToolError(f"{name} could not be started: {error}") from None
        if processes.was_killed(finished.status):
            raise ToolError(f"{name} was killed, with status {finished.status}")
        return finished

    def check(
        self,
        command: Sequence[str | Path],
        folder: Path,
        refusal: Callable[[str], NoArtifact],
        environment: Mapping[str, str | None] | None = None,
    ) -> str:
        """Run a tool, and return its log. If it fails, raise `refusal` of that log."""
        status, log = self.run(command, folder, environment)
        if status:
            raise refusal(log)
        return log

    def _note(self, command: str) -> None:
        if self._verbose:
            sys.stderr.write(f"{command}\n")
        if kept := self._kept_folder():
            with (kept / COMMANDS_FILE).open("a", encoding="utf-8") as file:
                file.write(f"{command}\n")

    def cached(self, key: object, make: Callable[[], bytes]) -> tuple[bytes, bool]:
        """Return the bytes for `key`, made once, and whether the cache had them."""
        if self._kept_folder():
            return make(), False
        name = _entry_name(key)
        with self._locks[name]:
            if name in self._failures:
                raise self._failures[name]
            with contextlib.suppress(DamagedDataError):
                if (data := self._cache.get(name)) is not None:
                    return data, True
            try:
                data = make()
            except NoArtifact as failure:
                self._failures[name] = failure
                raise
            with contextlib.suppress(OSError):  # that costs only time
                self._cache.put(name, data)
            return data, False

    def shared_file(self, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        """Keep a cached stage as a file that lasts for this build, whatever the cache does."""
        file = self._shared / (_entry_name(key) + suffix)
        with self._locks[file.name], self.job():
            if not file.exists():
                write_whole(file, self.cached(key, make)[0])
        return file


def _entry_name(key: object) -> str:
    return digest(encode([_own_code(), key]))


@cache
def _own_code() -> list[str]:
    """Hash the plugin's code for every key, since a checkout changes within a version."""
    files = sorted(Path(__file__).parents[1].rglob("*.*"))
    sources = (f for f in files if f.suffix in (".py", ".cl", ".h", ".json"))
    return [digest(b"".join(file.read_bytes() for file in sources))]


def whole_elf(code: bytes) -> bytes:
    """Return `code` if it is whole. On a full disk a tool may cut it short, and not fail."""
    try:
        elf = ELFFile(io.BytesIO(code))
        ends = [elf["e_phoff"] + elf["e_phnum"] * elf["e_phentsize"]]
        ends += [elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]]
        # ptxas writes both tables last, and its many sections are slow to read.
        if elf["e_machine"] != "EM_CUDA":
            sections = elf.iter_sections("SHT_PROGBITS")
            ends += [section["sh_offset"] + section["sh_size"] for section in sections]
    except ELFError:
        ends = [len(code) + 1]
    if max(ends) > len(code):
        raise ToolError("the compiler's output is cut short; is the disk full?")
    return code
