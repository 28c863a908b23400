"""Reads a store: `index.json`, and compressed objects named by their digests.

Records, sources and artifacts are all objects, so one check guards them all, and
a load reads only those that it needs.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from .. import limits
from ..errors import DamagedDataError
from ..source.identity import digest
from . import INDEX_FILE, OBJECTS
from .entries import Artifact, Declaration, ProgramRecord

if TYPE_CHECKING:
    import sys

    if sys.version_info >= (3, 11):
        from importlib.resources.abc import Traversable
    else:
        from importlib.abc import Traversable

FORMAT_VERSION = 2


def unpack(packed: bytes, name: str) -> bytes:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(packed, limits.OBJECT_BYTES + 1)
    except zlib.error as error:
        raise DamagedDataError(f"{name} cannot be unpacked ({error})") from None
    if len(data) > limits.OBJECT_BYTES or not inflater.eof:
        raise DamagedDataError(
            f"{name} is cut short, or unpacks past the limit of "
            f"{limits.OBJECT_BYTES // limits.MIB} MiB"
        )
    return data


class Index:
    def __init__(self, root: Traversable) -> None:
        self.root = root
        self._objects = root / OBJECTS
        self._declarations: dict[str, Declaration] = {}
        file = root / INDEX_FILE
        try:
            fields = json.loads(_read(file))
            if fields["version"] > FORMAT_VERSION:
                raise DamagedDataError(
                    f"{file} has format version {fields['version']}, and this "
                    f"release of setuptools-clkernels reads up to {FORMAT_VERSION}"
                )
            self.kernels: dict[str, str] = dict(fields["kernels"])
            self._programs: dict[str, list[str]] = dict(fields["programs"])
            self._blanked: dict[str, list[str]] = dict(fields.get("shapes", {}))
            self.late: list[list[str]] = list(fields.get("late", ()))  # sets of names
            self.has_folder_marks = bool(fields.get("folder_marks"))
            # A development build leads to its project, whose files may have changed.
            self.project: str | None = fields["project"]
            if (checkout := fields.get("checkout")) and isinstance(root, Path):
                from .freshness import find_project

                is_editable = bool(fields.get("editable"))
                self.project = find_project(root, *checkout, is_editable=is_editable)
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{file} is damaged ({error!r})") from None

    def read_packed(self, name: str) -> bytes:
        if not (isinstance(name, str) and name.isalnum()):
            raise DamagedDataError(f"{self.root} refers to {name!r}, which is no object")
        file = self._objects / name
        packed = _read(file)
        if digest(packed) != name:
            raise DamagedDataError(f"{file} is damaged: it does not match its hash")
        return packed

    def read(self, name: str) -> bytes:
        return unpack(self.read_packed(name), name)

    def code(self, artifact: Artifact, slots: Sequence[tuple[str, str]]) -> bytes:
        """What the driver gets: checked, and then given the values of late defines."""
        code = self.read(artifact.digest)
        if not artifact.requires.late:
            return code
        from ..source.late_values import bind

        return bind(code, artifact.requires.late, slots, artifact.format)

    def declaration(self, name: str) -> Declaration:
        if name not in self._declarations:
            data = self.read(self.kernels[name])
            self._declarations[name] = Declaration.from_bytes(data)
        return self._declarations[name]

    def program(self, name: str) -> ProgramRecord:
        try:
            return ProgramRecord.from_bytes(self.read(name))
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{name} is no program record ({error!r})") from None

    def lookup(self, lookup_key: str) -> list[ProgramRecord]:
        """The programs with one text and options. They differ in their headers."""
        return [self.program(name) for name in self._programs.get(lookup_key, ())]

    def lookup_blanked(self, blanked_key: str) -> Iterator[ProgramRecord]:
        """The programs that differ from one text and options in late defines alone."""
        return map(self.program, self._blanked.get(blanked_key, ()))

    def programs(self) -> Iterator[ProgramRecord]:
        names = {name: None for names in self._programs.values() for name in names}
        return map(self.program, names)


def _read(file: Traversable) -> bytes:
    try:
        return file.read_bytes()
    except (OSError, KeyError, BadZipFile, zlib.error) as error:
        raise DamagedDataError(f"{file} is missing or unreadable ({error})") from None
