"""Reads and writes the files of a recording."""

from __future__ import annotations

import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConfigError
from ..runtime.cache import write_whole
from ..runtime.digests import text_digest
from ..runtime.errors import SourceError
from ..runtime.options import from_defines, parse
from ..runtime.source import read_source
from ..runtime.store import Launch
from .names import plain_name
from .paths import without_paths
from .programs import SourceProgram
from .recordings import ANY_TARGET, LOCAL, MAIN, Recording

FORMAT_VERSION = 3
SUFFIX = ".program.json"

# Ends each file, and each line that ends in a space, so that hooks find nothing to trim.
_END = "//$"
_PARTS = "text"  # not "parts", which the usual .gitignore for Python leaves out
_FILE_NAME = re.compile(rf"(sources|headers|{_PARTS})/\w[\w.-]*", re.ASCII)
_DIGEST_IN_NAME = r"(?:(?<=/)|-)([0-9a-f]{10,12})(?:-\d+)?\.(?:h|cl)$"
_SHORTEST_PART, _MEAN_PART = 6, 24  # in lines


@dataclass(frozen=True)
class Stored:
    file: Path
    recording: Recording
    parts: list[Path]  # the other files that it is made of
    version: int

    @property
    def name(self) -> str:
        return self.file.name.removesuffix(SUFFIX)


class Recorded(NamedTuple):
    """The programs of one or more recordings, ready for a build."""

    programs: list[SourceProgram]
    source_only: list[SourceProgram]  # those that must not be prebuilt
    files: list[Path]
    warnings: list[str]


def read_folders(
    root: Path, folders: Sequence[str], late_names: Sequence[str] = ()
) -> Recorded:
    """Read the recordings in these folders of a project. Raises ConfigError."""
    recorded = Recorded([], [], [], [])
    for folder in folders:
        if not (root / folder).is_dir():
            raise ConfigError(
                f"the recordings folder {folder} does not exist; make it with "
                f"`clkernels record --into {folder} -- COMMAND`"
            )
        if not (all_stored := load_all(root / folder)):
            recorded.warnings.append(
                f"the recordings folder {folder} holds no program; record again"
            )
        for stored in all_stored:
            try:
                # Earlier releases left more paths in their recordings.
                recording = without_paths(stored.recording)
            except SourceError as error:
                recorded.warnings.append(
                    f"{stored.file} is left out, since {error}; delete it"
                )
                continue
            program = _program(replace(stored, recording=recording), folder, late_names)
            kind = recorded.source_only if recording.is_source_only else recorded.programs
            kind.append(program)
            recorded.files.extend([stored.file, *stored.parts])
    return recorded


def _program(stored: Stored, folder: str, late_names: Sequence[str]) -> SourceProgram:
    try:
        program = stored.recording.program(stored.name, late_names)
    except SourceError as error:
        raise ConfigError(f"the recording {stored.file} cannot be used: {error}") from None
    headers = {label: f"{folder}/{path}" for label, path in program.headers.items()}
    return replace(program, headers=headers)


def load_all(folder: Path) -> list[Stored]:
    texts: dict[str, str] = {}
    return [_load(file, texts) for file in sorted(folder.glob(f"*{SUFFIX}"))]


def write(file: Path, recording: Recording) -> None:
    """Write `file` last, so that a recording never names a part that is not there."""
    parts = [
        (_part_name(part), part) for part in map(_guarded, _parts(recording.files[MAIN]))
    ]
    headers = {
        path: _guarded(text) for path, text in recording.files.items() if path != MAIN
    }
    names = {MAIN: MAIN, **_header_names(headers)}
    for name, text in (*parts, *((names[path], text) for path, text in headers.items())):
        _write(file.parent / name, text)
    includes = {
        names[includer]: {spelled: names[path] for spelled, path in by_spelling.items()}
        for includer, by_spelling in recording.includes.items()
    }
    fields = {
        "version": FORMAT_VERSION,
        "profiles": dict(sorted(recording.profiles.items())),
        "source": [name for name, _ in parts],
        "defines": dict(recording.options.defines),
        "flags": recording.options.flags,
        "includes": includes,
        "launches": [launch._asdict() for launch in sorted(recording.launches)],
    }
    if recording.is_source_only:
        fields["source_only"] = True
    text = json.dumps(fields, indent=2)
    # Sizes read better on one line.
    text = re.sub(r"\[\n[\d\s,]+\]", lambda sizes: str(json.loads(sizes[0])), text)
    _write(file, text + "\n")


def _parts(text: str) -> Iterator[str]:
    """Cut after lines that their own content picks, so shared text gives shared parts."""
    lines: list[str] = []
    for line in text.rstrip().split("\n"):
        lines.append(f"{line}\n")
        is_picked = zlib.crc32("".join(lines[-2:]).encode()) % _MEAN_PART == 0
        if is_picked and line.strip() and len(lines) >= _SHORTEST_PART:
            yield "".join(lines)
            lines = []
    if lines:
        yield "".join(lines)


def _part_name(text: str) -> str:
    return f"{_PARTS}/{text_digest(text)[:12]}.cl"


def _header_names(texts: Mapping[str, str]) -> dict[str, str]:
    """Name headers by their content, so that no path of this machine is kept."""
    names = {}
    seen: Counter[str] = Counter()
    for path, text in texts.items():
        stem = plain_name(re.sub(_DIGEST_IN_NAME, "", Path(path).name).rsplit(".", 1)[0])
        seen[name := f"headers/{stem}-{text_digest(text)[:10]}"] += 1
        # Equal headers in two folders may include different ones.
        names[path] = f"{name}.h" if seen[name] == 1 else f"{name}-{seen[name]}.h"
    return names


def _guarded(text: str) -> str:
    return (
        re.sub(rf"(?m)(?:[^\S\n]|{re.escape(_END)})$(?!\Z)|\Z", rf"\g<0>{_END}", text)
        + "\n"
    )


def _unguarded(text: str) -> str:
    return "\n".join(line.removesuffix(_END) for line in text.split("\n")[:-1])


def _write(file: Path, text: str) -> None:
    # Reading takes one mark off, so a text that starts with its own gets a second.
    write_whole(file, text.encode("utf-8-sig" if text[:1] == "\ufeff" else "utf-8"))


def _load(file: Path, texts: dict[str, str]) -> Stored:
    """Read one recording. `texts` has the parts that were read before."""
    try:
        fields = json.loads(file.read_bytes())
        if fields["version"] > FORMAT_VERSION:
            raise ConfigError(
                f"{file} has format version {fields['version']}; "
                "upgrade setuptools-clkernels to read it"
            )
        parts, included = fields["source"], fields["includes"]
        if isinstance(parts, str):  # version 1 has the text in one file
            included = {
                MAIN if name == parts else name: value for name, value in included.items()
            }
            parts = [parts]
        headers = [
            name for by_spelling in included.values() for name in by_spelling.values()
        ]
        for name in {*parts, *headers} - texts.keys():
            text = _read_part(file.parent, name)
            texts[name] = _unguarded(text) if fields["version"] >= 3 else text
        flags, _ = parse(" ".join(fields["flags"]))
        profiles = fields.get("profiles", {LOCAL: [ANY_TARGET]})
        recording = Recording(
            options=flags.overridden_by(from_defines(fields["defines"])),
            files={
                MAIN: "".join(map(texts.__getitem__, parts)),
                **{n: texts[n] for n in headers},
            },
            includes=included,
            launches=frozenset(map(_launch_from_json, fields["launches"])),
            profiles={name: list(map(str, value)) for name, value in profiles.items()},
            is_source_only=bool(fields.get("source_only")),
        )
    except (ValueError, KeyError, TypeError, AttributeError, SourceError) as error:
        raise ConfigError(
            f"the recording {file} is damaged ({type(error).__name__}: {error}); "
            "delete it and record again"
        ) from None
    files = [file.parent / name for name in (*parts, *headers)]
    return Stored(file, recording, files, fields["version"])


def _read_part(folder: Path, name: str) -> str:
    file = folder / name
    if not (_FILE_NAME.fullmatch(name) and file.resolve().is_relative_to(folder.resolve())):
        raise SourceError(f"{name} is outside its folder")
    if (text := read_source(file)) is None:
        raise SourceError(f"{name} is missing; git may be ignoring it")
    if (named := re.search(_DIGEST_IN_NAME, name)) and not text_digest(text).startswith(
        named[1]
    ):
        # The package would no longer find the program, and nobody would know why.
        raise SourceError(
            f"{name} was edited; restore it, and keep formatters out of this folder"
        )
    return text


def _launch_from_json(fields: Mapping[str, Any]) -> Launch:
    return Launch(
        str(fields["kernel"]),
        tuple(map(int, fields["global_size"])),
        tuple(map(int, fields["local_size"])),
        bool(fields["has_offset"]),
    )
