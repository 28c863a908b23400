"""Reads and writes recordings on disk.

Each recording is one JSON file. It names the *parts* that hold its text and its headers.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..runtime.cache import write_whole
from ..runtime.errors import SourceError
from ..runtime.options import from_defines, parse
from ..runtime.store import Launch
from . import recording_parts
from .paths import without_paths
from .programs import ANY_TARGET, SourceProgram
from .recordings import LOCAL, MAIN, Recording

FORMAT_VERSION = 3
SUFFIX = ".program.json"

_FIRST_VERSION_WITH_GUARDS = 3
_LIST_OF_NUMBERS = r"\[\n[\d\s,]+\]"  # as `json.dumps` indents it


@dataclass(frozen=True)
class StoredRecording:
    """A recording, with the files that it was read from."""

    file: Path  # the JSON file
    recording: Recording
    parts: list[Path]  # the files with its text and headers
    version: int  # the format version of `file`

    @property
    def name(self) -> str:
        """The name of the JSON file, without its suffix."""
        return self.file.name.removesuffix(SUFFIX)


class RecordedPrograms(NamedTuple):
    """The programs in some folders of recordings, ready for a build."""

    programs: list[SourceProgram]
    source_only: list[SourceProgram]  # the programs that must not be prebuilt
    files: list[Path]
    warnings: list[str]


def read_folders(
    root: Path, folders: Sequence[str], late_names: Sequence[str] = ()
) -> RecordedPrograms:
    """Read the recordings in some folders of a project, as programs. Raises ConfigError."""
    result = RecordedPrograms(programs=[], source_only=[], files=[], warnings=[])
    for folder in folders:
        if not (root / folder).is_dir():
            raise ConfigError(
                f"the recordings folder {folder} does not exist; make it with "
                f"`clkernels record --into {folder} -- COMMAND`"
            )
        all_stored = load_all(root / folder)
        if not all_stored:
            result.warnings.append(
                f"the recordings folder {folder} holds no program; record again"
            )
        for stored in all_stored:
            try:
                # Earlier releases left more paths in their recordings.
                recording = without_paths(stored.recording)
            except SourceError as error:
                result.warnings.append(
                    f"{stored.file} is left out, since {error}; delete it"
                )
                continue
            program = _to_program(replace(stored, recording=recording), folder, late_names)
            if recording.is_source_only:
                result.source_only.append(program)
            else:
                result.programs.append(program)
            result.files.extend([stored.file, *stored.parts])
    return result


def load_all(folder: Path) -> list[StoredRecording]:
    """Read all recordings in a folder, sorted by file name. Raises ConfigError."""
    part_cache: dict[str, str] = {}
    return [_load(file, part_cache) for file in sorted(folder.glob(f"*{SUFFIX}"))]


def write(file: Path, recording: Recording) -> None:
    """Write a recording: first its parts, and then its JSON `file`.

    In this order, a JSON file never names a part that does not exist yet.
    """
    piece_names = _write_text(file.parent, recording)
    header_names = _write_headers(file.parent, recording)
    fields = {
        "version": FORMAT_VERSION,
        "profiles": dict(sorted(recording.profiles.items())),
        "source": piece_names,
        "defines": dict(recording.options.defines),
        "flags": recording.options.flags,
        "includes": _renamed_includes(recording, {MAIN: MAIN, **header_names}),
        "launches": [launch._asdict() for launch in sorted(recording.launches)],
    }
    if recording.is_source_only:
        fields["source_only"] = True
    if recording.refused_by:
        fields["refused_by"] = sorted(recording.refused_by)
    write_whole(file, _format_json(fields).encode())


def _to_program(
    stored: StoredRecording, folder: str, late_names: Sequence[str]
) -> SourceProgram:
    """Return a recording's program, with header paths that are relative to the project."""
    try:
        program = stored.recording.program(stored.name, late_names)
    except SourceError as error:
        raise ConfigError(f"the recording {stored.file} cannot be used: {error}") from None
    headers = {name: f"{folder}/{path}" for name, path in program.headers.items()}
    return replace(program, headers=headers)


def _write_text(folder: Path, recording: Recording) -> list[str]:
    """Write the program's own text in pieces, and return their file names in order."""
    names = []
    for piece in recording_parts.split_into_pieces(recording.files[MAIN]):
        text = recording_parts.add_guards(piece)
        name = recording_parts.piece_name(text)
        recording_parts.write_part(folder / name, text)
        names.append(name)
    return names


def _write_headers(folder: Path, recording: Recording) -> dict[str, str]:
    """Write the headers, and return the file name of each by its path in the recording."""
    texts = {}
    for path, text in recording.files.items():
        if path != MAIN:
            texts[path] = recording_parts.add_guards(text)
    names = recording_parts.header_names(texts)
    for path, text in texts.items():
        recording_parts.write_part(folder / names[path], text)
    return names


def _renamed_includes(
    recording: Recording, new_names: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """Return `recording.includes`, with each path replaced by its name in `new_names`."""
    includes = {}
    for includer, paths_by_spelling in recording.includes.items():
        includes[new_names[includer]] = {
            spelling: new_names[path] for spelling, path in paths_by_spelling.items()
        }
    return includes


def _format_json(fields: Mapping[str, object]) -> str:
    """Return indented JSON in which each list of numbers, such as a size, is on one line."""

    def on_one_line(numbers: re.Match[str]) -> str:
        return str(json.loads(numbers[0]))

    return re.sub(_LIST_OF_NUMBERS, on_one_line, json.dumps(fields, indent=2)) + "\n"


def _load(file: Path, part_cache: dict[str, str]) -> StoredRecording:
    """Read one recording. `part_cache` keeps the text of each part that was read, by name."""
    try:
        fields = json.loads(file.read_bytes())
        if fields["version"] > FORMAT_VERSION:
            raise ConfigError(
                f"{file} has format version {fields['version']}; "
                "upgrade setuptools-clkernels to read it"
            )
        return _from_json(file, fields, part_cache)
    except (ValueError, KeyError, TypeError, AttributeError, SourceError) as error:
        raise ConfigError(
            f"the recording {file} is damaged ({type(error).__name__}: {error}); "
            "delete it and record again"
        ) from None


def _from_json(
    file: Path, fields: Mapping[str, Any], part_cache: dict[str, str]
) -> StoredRecording:
    version = fields["version"]
    piece_names = fields["source"]
    includes = fields["includes"]
    if isinstance(piece_names, str):
        # Version 1 has the text in one file, and uses that file's name in place of MAIN.
        main_name = piece_names
        piece_names = [main_name]
        includes = {
            MAIN if name == main_name else name: value for name, value in includes.items()
        }
    header_names = []
    for names_by_spelling in includes.values():
        header_names += names_by_spelling.values()

    part_names = [*piece_names, *header_names]
    for name in part_names:
        if name not in part_cache:
            part_cache[name] = _read_part(file.parent, name, version)
    files = {MAIN: "".join(part_cache[name] for name in piece_names)}
    for name in header_names:
        files[name] = part_cache[name]

    flags, _ = parse(" ".join(fields["flags"]))
    recording = Recording(
        options=flags.overridden_by(from_defines(fields["defines"])),
        files=files,
        includes=includes,
        launches=frozenset(_launch_from_json(launch) for launch in fields["launches"]),
        profiles=_profiles_from_json(fields.get("profiles", {LOCAL: [ANY_TARGET]})),
        is_source_only=bool(fields.get("source_only")),
        refused_by=frozenset(map(str, fields.get("refused_by", ()))),
    )
    parts = [file.parent / name for name in part_names]
    return StoredRecording(file, recording, parts, version)


def _read_part(folder: Path, name: str, version: int) -> str:
    text = recording_parts.read_part(folder, name)
    if version >= _FIRST_VERSION_WITH_GUARDS:
        return recording_parts.remove_guards(text)
    return text


def _profiles_from_json(fields: Mapping[str, Any]) -> dict[str, list[str]]:
    profiles = {}
    for name, targets in fields.items():
        profiles[name] = [str(target) for target in targets]
    return profiles


def _launch_from_json(fields: Mapping[str, Any]) -> Launch:
    return Launch(
        kernel=str(fields["kernel"]),
        global_size=tuple(int(size) for size in fields["global_size"]),
        local_size=tuple(int(size) for size in fields["local_size"]),
        has_offset=bool(fields["has_offset"]),
    )
