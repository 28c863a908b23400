"""Manages a folder of recordings, which several runs may change at the same time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import SoftFileLock, Timeout

from ..compilers.questions.headers import without_unread_headers
from ..compilers.toolbox import Toolbox
from ..errors import ClKernelsError
from ..project import recording_files
from ..project.names import plain_name
from ..project.paths import without_paths
from ..project.recording_files import FORMAT_VERSION, SUFFIX, StoredRecording
from ..project.recordings import Recording
from ..runtime.errors import SourceError
from .seen import private_folders

_LOCK_FILE = ".lock"
_LOCK_TIMEOUT_SECONDS = 600
_KEY_DIGITS_IN_NAME = 10


class Folder:
    """The recordings in a folder, by key. Older formats are upgraded as they are read.

    If `write` is false, changes are made in memory only.
    """

    def __init__(self, path: Path, toolbox: Toolbox, *, write: bool) -> None:
        self.path = path
        self.files: dict[str, Path] = {}
        self.recordings: dict[str, Recording] = {}
        self._write = write
        self._initial = recording_files.load_all(path)
        for stored in self._initial:
            self._add_stored(stored, toolbox)

    def _add_stored(self, stored: StoredRecording, toolbox: Toolbox) -> None:
        """Add a recording from disk. Rewrite its file if it is outdated or a duplicate."""
        recording = _without_private_data(stored, toolbox)
        key = recording.key
        if key in self.recordings:
            self.put(self.recordings[key].joined(recording))
            if self._write:
                stored.file.unlink()
            return
        self.files[key] = stored.file
        self.recordings[key] = recording
        if stored.version != FORMAT_VERSION or recording != stored.recording:
            self.put(recording)

    def put(self, recording: Recording, kernel: str = "") -> None:
        """Add or replace a recording. The file of a new one is named after `kernel`."""
        key = recording.key
        self.recordings[key] = recording
        if not self._write:
            return
        if key not in self.files:
            name = f"{plain_name(kernel)}-{key[:_KEY_DIGITS_IN_NAME]}{SUFFIX}"
            self.files[key] = self.path / name
        recording_files.write(self.files[key], recording)

    def drop(self, key: str) -> None:
        """Remove a recording, and delete its JSON file."""
        del self.recordings[key]
        self.files.pop(key).unlink()

    def remove_unused_parts(self) -> None:
        """Delete the text and header files that recordings used before, and no longer use."""
        used_before = _parts_of(self._initial)
        used_now = _parts_of(recording_files.load_all(self.path))
        for part in used_before - used_now:
            part.unlink(missing_ok=True)


@contextlib.contextmanager
def open_locked(path: Path, toolbox: Toolbox) -> Iterator[Folder]:
    """Lock a folder of recordings against other processes, and open it for writing."""
    path.mkdir(parents=True, exist_ok=True)
    lock_file = path / _LOCK_FILE
    try:
        # A soft lock deletes its file afterwards, so nobody commits the file by mistake.
        with SoftFileLock(lock_file, timeout=_LOCK_TIMEOUT_SECONDS):
            folder = Folder(path, toolbox, write=True)
            yield folder
            folder.remove_unused_parts()
    except Timeout:
        raise ClKernelsError(
            f"another run is writing into {path}; if none is, delete {lock_file}"
        ) from None


def _without_private_data(stored: StoredRecording, toolbox: Toolbox) -> Recording:
    """Remove the unread headers and absolute paths that earlier releases recorded."""
    recording = stored.recording
    # If we cannot tell what is safe to remove, it stays.
    with contextlib.suppress(SourceError):
        if stored.version != FORMAT_VERSION:
            recording = without_unread_headers(recording, toolbox)
        recording = without_paths(recording, private_folders())
    return recording


def _parts_of(recordings: Iterable[StoredRecording]) -> set[Path]:
    parts: set[Path] = set()
    for stored in recordings:
        parts.update(stored.parts)
    return parts
