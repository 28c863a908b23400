"""The files that `clkernels record` writes, and the programs in them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..runtime.errors import SourceError
from ..runtime.source import includes, sources
from ..runtime.source.identity import digest
from ..runtime.source.options import Options, from_defines, parse
from ..runtime.source.sources import SourceFile
from .programs import Launch, SourceProgram

FORMAT_VERSION = 1
_PATTERN = "*.program.json"
_FILE_NAME = re.compile(r"(sources|headers)/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Recording:
    source: str  # this and every other file name is relative to the folder
    options: Options
    includes: Mapping[str, Mapping[str, str]]  # file -> header as spelled -> file
    files: Mapping[str, str]  # file -> text
    launches: frozenset[Launch]

    def program(self, name: str, prefix: str = "") -> SourceProgram:
        """`prefix` goes before file names in messages."""

        def load(file: str) -> SourceFile:
            return SourceFile(prefix + file, self.files[file])

        def find(includer: str, spelled: str) -> SourceFile | None:
            file = self.includes.get(includer.removeprefix(prefix), {}).get(spelled)
            return load(file) if file else None

        main = [load(self.source)]
        expansion = includes.expand(main, self.options, find)
        program = SourceProgram.of(name, main, self.options, expansion, self.launches)
        return replace(program, is_recorded=True)


def file_name(folder: str, stem: str, text: str) -> str:
    """A readable name, without a suffix, that changes with the text."""
    plain = re.sub(r"\W+", "_", stem, flags=re.ASCII)[:40]
    return f"{folder}/{plain}-{digest(text.encode())[:10]}"


def save(folder: Path, stem: str, recording: Recording) -> bool:
    """Merge a recording into `folder`. Tells whether its program is new there."""
    file = folder / f"{stem}-{recording.program(stem).key[:10]}{_PATTERN[1:]}"
    is_new = not file.exists()
    if not is_new:
        recording = replace(recording, launches=recording.launches | _load(file).launches)
    for name, text in recording.files.items():
        _write(folder / name, text)
    fields = {
        "version": FORMAT_VERSION,
        "source": recording.source,
        "defines": dict(recording.options.defines),
        "flags": recording.options.flags,
        "includes": recording.includes,
        "launches": [launch._asdict() for launch in sorted(recording.launches)],
    }
    text = json.dumps(fields, indent=2)
    # Sizes read better on one line.
    text = re.sub(r"\[\n[\d\s,]+\]", lambda sizes: str(json.loads(sizes[0])), text)
    _write(file, text + "\n")
    return is_new


def read_folder(root: Path, folder: str) -> Iterator[tuple[SourceProgram, list[Path]]]:
    """Each recorded program, with the files that it is made of."""
    if not (root / folder).is_dir():
        raise ConfigError(
            f"the recordings folder {folder} does not exist; make it with "
            f"`clkernels record --into {folder} -- COMMAND`"
        )
    for file in sorted((root / folder).glob(_PATTERN)):
        recording = _load(file)
        name = file.name.removesuffix(_PATTERN[1:])
        program = recording.program(name, f"{Path(folder).as_posix()}/")
        yield program, [file, *(file.parent / name for name in recording.files)]


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f"{file.name}.partial")
    partial.write_bytes(text.encode())
    partial.replace(file)


def _load(file: Path) -> Recording:
    try:
        fields = json.loads(file.read_bytes())
        if fields["version"] != FORMAT_VERSION:
            raise ConfigError(
                f"{file} has format version {fields['version']}; "
                "upgrade setuptools-clkernels to read it"
            )
        names = [fields["source"]]
        names += [name for found in fields["includes"].values() for name in found.values()]
        flags, _ = parse(" ".join(fields["flags"]))
        return Recording(
            source=fields["source"],
            options=flags.overridden_by(from_defines(fields["defines"])),
            includes=fields["includes"],
            files={name: _read_part(file.parent, name) for name in names},
            launches=frozenset(map(launch_from_json, fields["launches"])),
        )
    except (ValueError, KeyError, TypeError, AttributeError, SourceError) as error:
        raise ConfigError(
            f"the recording {file} is damaged ({type(error).__name__}: {error}); "
            "delete it and record again"
        ) from None


def _read_part(folder: Path, name: str) -> str:
    file = folder / name
    if not (_FILE_NAME.fullmatch(name) and file.resolve().is_relative_to(folder.resolve())):
        raise SourceError(f"{name} is outside its folder")
    if (text := sources.read_source(file)) is None:
        raise SourceError(f"{name} is missing")
    return text


def launch_from_json(fields: Mapping[str, Any]) -> Launch:
    return Launch(
        str(fields["kernel"]),
        tuple(map(int, fields["global_size"])),
        tuple(map(int, fields["local_size"])),
        bool(fields["has_offset"]),
    )
