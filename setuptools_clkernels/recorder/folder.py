"""Manages a folder of recordings, which several runs may change at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import SoftFileLock, Timeout

from ..compilers.questions.headers import without_unread_headers
from ..compilers.toolbox import Toolbox
from ..errors import ClKernelsError
from ..project import recording_files
from ..project.names import plain_name
from ..project.paths import without_paths
from ..project.recording_files import FORMAT_VERSION, SUFFIX, Stored
from ..project.recordings import Recording
from ..runtime.errors import SourceError
from .seen import private_folders

_LOCK, _LOCK_SECONDS = ".lock", 600


class Folder:
    """The recordings in a folder, by key, and in today's form whichever release wrote them."""

    def __init__(self, path: Path, toolbox: Toolbox, *, write: bool) -> None:
        self.path, self._write = path, write
        self._stored = recording_files.load_all(path)
        self.files: dict[str, Path] = {}
        self.recordings: dict[str, Recording] = {}
        for stored in self._stored:
            self._take(stored, toolbox)

    def _take(self, stored: Stored, toolbox: Toolbox) -> None:
        recording = stored.recording
        is_current = stored.version == FORMAT_VERSION
        # Earlier releases recorded more than they needed. If we cannot tell, it stays.
        with contextlib.suppress(SourceError):
            if not is_current:
                recording = without_unread_headers(recording, toolbox)
            recording = without_paths(recording, private_folders())
        key = recording.key
        if earlier := self.recordings.get(key):
            self.put(earlier.joined(recording))
            if self._write:
                stored.file.unlink()
        else:
            self.files[key], self.recordings[key] = stored.file, recording
            if not is_current or recording != stored.recording:
                self.put(recording)

    def put(self, recording: Recording, kernel: str = "") -> None:
        """Add or replace a recording. `kernel` names the file of a new one."""
        key = recording.key
        name = f"{plain_name(kernel)}-{key[:10]}{SUFFIX}"
        self.recordings[key] = recording
        if self._write:
            recording_files.write(self.files.setdefault(key, self.path / name), recording)

    def drop(self, key: str) -> None:
        del self.recordings[key]
        self.files.pop(key).unlink()

    def remove_unused_parts(self) -> None:
        """Delete the files that a recording named before and none does now."""
        used = {part for now in recording_files.load_all(self.path) for part in now.parts}
        for part in {part for before in self._stored for part in before.parts} - used:
            part.unlink(missing_ok=True)


@contextlib.contextmanager
def changing(path: Path, toolbox: Toolbox) -> Iterator[Folder]:
    """Open the folder as it is now, for this process alone."""
    path.mkdir(parents=True, exist_ok=True)
    try:
        # This kind leaves no file behind, which would be committed.
        with SoftFileLock(path / _LOCK, timeout=_LOCK_SECONDS):
            folder = Folder(path, toolbox, write=True)
            yield folder
            folder.remove_unused_parts()
    except Timeout:
        raise ClKernelsError(
            f"another run is writing into {path}; if none is, delete {path / _LOCK}"
        ) from None
