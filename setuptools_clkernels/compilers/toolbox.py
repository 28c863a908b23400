"""What compilers share: one way to run a tool, scratch folders and the build cache."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from .. import processes
from ..config import Project
from ..runtime import limits
from ..runtime.errors import DamagedDataError
from ..runtime.opencl.cache import Cache
from ..runtime.source.identity import digest
from ..runtime.store.entries import encode
from .base import ToolError

CACHE_BYTES = 2048 * limits.MIB


class Toolbox:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._cache = Cache("builds-1", CACHE_BYTES)
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._shared = tempfile.TemporaryDirectory(prefix="clkernels-")

    def __enter__(self) -> Toolbox:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._shared.cleanup()
        self._cache.trim()

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """Tools run here on short relative names, so no build path gets into output."""
        with tempfile.TemporaryDirectory(dir=self._shared.name) as folder:
            yield Path(folder)

    def run(
        self,
        command: Sequence[str | Path],
        folder: Path,
        environment: Mapping[str, str | None] | None = None,
    ) -> processes.Finished:
        seconds = self.project.settings.timeout
        name = Path(command[0]).stem
        try:
            finished = processes.run(command, folder, seconds, environment)
        except subprocess.TimeoutExpired:
            raise ToolError(
                f"{name} timed out after {seconds} s; raise tool.clkernels.timeout"
            ) from None
        except OSError as error:
            raise ToolError(f"{name} could not be started: {error}") from None
        if finished.was_killed:
            raise ToolError(f"{name} was killed by signal {-finished.status}")
        return finished

    def cached(self, key: object, make: Callable[[], bytes]) -> tuple[bytes, bool]:
        """The bytes for `key`, made once, and whether the cache had them."""
        name = _entry_name(key)
        with self._locks[name]:
            with contextlib.suppress(DamagedDataError):
                if (data := self._cache.get(name)) is not None:
                    return data, True
            data = make()
            self._cache.put(name, data)
            return data, False

    def shared_file(self, key: object, suffix: str, make: Callable[[], bytes]) -> Path:
        """A cached stage as a file that lasts for this build, whatever the cache does."""
        file = Path(self._shared.name, _entry_name(key) + suffix)
        with self._locks[file.name]:
            if not file.exists():
                file.write_bytes(self.cached(key, make)[0])
        return file


def _entry_name(key: object) -> str:
    return digest(encode([_own_code(), key]))


@cache
def _own_code() -> list[str]:
    """Part of every key, since a checkout changes without a new version number."""
    package = Path(__file__).parents[1]
    files = (f for f in sorted(package.rglob("*.*")) if f.suffix in (".py", ".cl", ".h"))
    return [digest(b"".join(file.read_bytes() for file in files))]
