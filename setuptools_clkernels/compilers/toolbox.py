"""Provides what all compilers need: running tools, scratch folders and the build cache."""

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
from ..toolchain import mirrors
from .errors import NoArtifact, ToolError

CACHE_BYTES = 2048 * MIB
COMMANDS_FILE = "commands.sh"  # in each kept folder, the commands that ran there

_UNSAFE_IN_FOLDER_NAME = re.compile(r"[^\w-]")
_OWN_CODE_SUFFIXES = (".py", ".cl", ".h", ".json")


class Toolbox:
    """Runs the tools of one build, and owns that build's temporary folders.

    If `keep` is given, each job's files stay in that folder after the build.
    If `verbose` is true, each command is printed.
    """

    def __init__(
        self,
        project: Project | None = None,
        keep: Path | None = None,
        *,
        verbose: bool = False,
        captures: Mapping[str, Capture] | None = None,
        may_fetch: bool = False,
    ) -> None:
        self.project = project or Project(Path.cwd(), Settings())
        self.captures = captures or {}  # by program key
        self.keep = keep.resolve() if keep else None
        # Whether to use the tools that we fetch from Debian, and not only installed ones.
        self.may_fetch = may_fetch and not mirrors.is_turned_off()
        self.workers = contextlib.ExitStack()  # stops the processes that compilers keep
        self._verbose = verbose
        self._cache = Cache(cache_root() / "builds-1", CACHE_BYTES)
        # Only the owner may read the cache, since a project's code may be private.
        with contextlib.suppress(OSError):
            self._cache.folder.mkdir(0o700, parents=True)
        # Failures are remembered for this build only. The cause may be temporary, such
        # as a full disk.
        self._failures: dict[str, NoArtifact] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._temporary = tempfile.TemporaryDirectory(prefix="clkernels-")
        self._shared = self.keep / "libraries" if self.keep else Path(self._temporary.name)
        self._shared.mkdir(parents=True, exist_ok=True)
        self._thread = threading.local()

    def __enter__(self) -> Toolbox:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.workers.close()
        self._temporary.cleanup()

    @contextlib.contextmanager
    def job(self, *names: str) -> Iterator[None]:
        """Keep the files that this thread makes inside the `with` block in one folder.

        `names` is the folder's path below `keep`. Without `names` or `keep`, nothing is kept.
        """
        outer = self._kept_folder()
        folder = None
        if self.keep and names:
            parts = [_UNSAFE_IN_FOLDER_NAME.sub("-", name) for name in names]
            folder = self.keep.joinpath(*parts)
            if (folder / COMMANDS_FILE).exists():
                shutil.rmtree(folder)  # an earlier build left it
            folder.mkdir(parents=True, exist_ok=True)
        self._thread.folder = folder
        try:
            yield
        finally:
            self._thread.folder = outer

    def _kept_folder(self) -> Path | None:
        """Return the folder of this thread's job, or None if its files are not kept."""
        return getattr(self._thread, "folder", None)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Provide a working folder for tools. It is temporary unless files are kept.

        Give the tools relative file names, so that no path of this machine ends up in the code.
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
        """Run a tool in `folder`, and return its exit status and its output.

        If `into` is given, standard output goes to the file of that name in `folder`.
        Raises ToolError if the tool cannot start, times out or is killed.
        """
        seconds = self.project.settings.timeout
        name = Path(command[0]).stem
        self._log_command(command, into)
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
        """Run a tool, and return its log. If the tool fails, raise `refusal(log)`."""
        status, log = self.run(command, folder, environment)
        if status:
            raise refusal(log)
        return log

    def _log_command(self, command: Sequence[str | Path], into: str | None) -> None:
        line = shlex.join(map(str, command))
        if into:
            line += f" > {into}"
        if self._verbose:
            sys.stderr.write(f"{line}\n")
        if kept := self._kept_folder():
            with (kept / COMMANDS_FILE).open("a", encoding="utf-8") as file:
                file.write(f"{line}\n")

    def cached(self, key: object, make: Callable[[], bytes]) -> tuple[bytes, bool]:
        """Return the cached bytes for `key`, or call `make` and cache its result.

        The second value tells whether the bytes came from the cache. A job whose files
        are kept always calls `make`, so that the files exist.
        """
        if self._kept_folder():
            return make(), False
        name = _entry_name(key)
        with self._locks[name]:
            if name in self._failures:
                raise self._failures[name]
            with contextlib.suppress(DamagedDataError):
                data = self._cache.get(name)
                if data is not None:
                    return data, True
            try:
                data = make()
            except NoArtifact as failure:
                self._failures[name] = failure
                raise
            with contextlib.suppress(OSError):  # the next build will just make it again
                self._cache.put(name, data)
            return data, False

    def shared_file(self, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        """Return a file with the cached bytes for `key`, calling `make` if necessary.

        The file exists until the build ends, even if the cache drops the entry.
        """
        file = self._shared / (_entry_name(key) + suffix)
        with self._locks[file.name], self.job():
            if not file.exists():
                data, _ = self.cached(key, make)
                write_whole(file, data)
        return file


def _entry_name(key: object) -> str:
    """Return the name of the cache entry for a key."""
    return digest(encode([_own_code_digest(), key]))


@cache
def _own_code_digest() -> list[str]:
    """Hash the source files of this plugin.

    Cache keys use this instead of the version, which stays the same when a checkout is edited.
    """
    files = sorted(Path(__file__).parents[1].rglob("*.*"))
    sources = (file for file in files if file.suffix in _OWN_CODE_SUFFIXES)
    return [digest(b"".join(file.read_bytes() for file in sources))]


def whole_elf(code: bytes) -> bytes:
    """Return an ELF file unchanged, or raise ToolError if it is truncated.

    On a full disk, a tool may write only part of its output and still report success.
    """
    try:
        is_whole = _expected_size(ELFFile(io.BytesIO(code))) <= len(code)
    except ELFError:
        is_whole = False
    if not is_whole:
        raise ToolError("the compiler's output is cut short; is the disk full?")
    return code


def _expected_size(elf: ELFFile) -> int:
    """Return the least size that an ELF file must have, according to its headers."""
    program_table_end = elf["e_phoff"] + elf["e_phnum"] * elf["e_phentsize"]
    section_table_end = elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]
    ends: list[int] = [program_table_end, section_table_end]
    # A cubin has many sections, which are slow to read. ptxas writes the tables after them.
    if elf["e_machine"] != "EM_CUDA":
        for section in elf.iter_sections("SHT_PROGBITS"):
            ends.append(section["sh_offset"] + section["sh_size"])
    return max(ends)
