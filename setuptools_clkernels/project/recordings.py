"""The files that `clkernels record` writes, and the programs in them."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from ..files import write_whole
from ..runtime.errors import SourceError
from ..runtime.source import sources
from ..runtime.source.identity import content_key, text_digest
from ..runtime.source.includes import Expansion, expand
from ..runtime.source.options import Options, from_defines, parse
from ..runtime.source.sources import SourceFile
from . import late
from .programs import Launch, SourceProgram

FORMAT_VERSION = 2
SUFFIX = ".program.json"
MAIN = ""  # the program's own text, among a recording's files
LOCAL = "local"  # the profile of a recording made without --as
ANY_TARGET = "*"

_PARTS = "text"  # not "parts", which the usual .gitignore for Python leaves out
_FILE_NAME = re.compile(rf"(sources|headers|{_PARTS})/\w[\w.-]*", re.ASCII)
_SHORTEST_PART, _MEAN_PART = 6, 24  # in lines


@dataclass(frozen=True)
class Recording:
    options: Options
    files: Mapping[str, str]  # MAIN, or a header's name in the folder -> text
    includes: Mapping[str, Mapping[str, str]]  # file -> header as spelled -> file
    launches: frozenset[Launch]
    profiles: Mapping[str, Sequence[str]]  # each with the targets that fit it

    def find(self, includer: str, spelled: str) -> SourceFile | None:
        file = self.includes.get(includer, {}).get(spelled)
        return SourceFile(file, self.files[file]) if file else None

    @cached_property
    def _expansion(self) -> Expansion:
        return expand([SourceFile(MAIN, self.files[MAIN])], self.options, self.find)

    @property
    def key(self) -> str:
        """Two texts that expand alike are two recordings: the loader finds each by its own."""
        texts = self.files[MAIN], self._expansion.text
        return text_digest("".join(content_key(text, self.options) for text in texts))

    def program(self, name: str, late_names: Sequence[str] = ()) -> SourceProgram:
        main = [SourceFile(MAIN, self.files[MAIN])]
        fits = frozenset(target for own in self.profiles.values() for target in own)
        return replace(
            SourceProgram.of(name, main, self.options, self._expansion, self.launches),
            source_starts=((1, name),),
            fits=None if ANY_TARGET in fits else fits,
            is_recorded=True,
            late=late.find(main, self.options, self._expansion, self.find, late_names),
        )


@dataclass(frozen=True)
class Stored:
    file: Path
    recording: Recording
    parts: list[Path]  # the other files that it is made of

    @property
    def name(self) -> str:
        return self.file.name.removesuffix(SUFFIX)


def read_folder(
    root: Path, folder: str, late_names: Sequence[str] = ()
) -> Iterator[tuple[SourceProgram, list[Path]]]:
    """Each recorded program, with the files that it is made of."""
    if not (root / folder).is_dir():
        raise ConfigError(
            f"the recordings folder {folder} does not exist; make it with "
            f"`clkernels record --into {folder} -- COMMAND`"
        )
    for stored in load_all(root / folder):
        try:
            program = stored.recording.program(stored.name, late_names)
        except SourceError as error:
            raise ConfigError(
                f"the recording {stored.file} cannot be used: {error}"
            ) from None
        headers = {label: f"{folder}/{path}" for label, path in program.headers.items()}
        yield replace(program, headers=headers), [stored.file, *stored.parts]


def load_all(folder: Path) -> list[Stored]:
    texts: dict[str, str] = {}
    return [_load(file, texts) for file in sorted(folder.glob(f"*{SUFFIX}"))]


def header_name(stem: str, text: str) -> str:
    """A readable name, without a suffix, that changes with the text."""
    return f"headers/{plain_name(stem)}-{text_digest(text)[:10]}"


def plain_name(name: str) -> str:
    return re.sub(r"\W+", "_", name, flags=re.ASCII)[:40]


def write(file: Path, recording: Recording) -> None:
    """Write `file` last, so that a recording never names a part that is not there."""
    parts = [(_part_name(part), part) for part in _parts(recording.files[MAIN])]
    headers = [(name, text) for name, text in recording.files.items() if name != MAIN]
    for name, text in (*parts, *headers):
        _write(file.parent / name, text)
    fields = {
        "version": FORMAT_VERSION,
        "profiles": dict(sorted(recording.profiles.items())),
        "source": [name for name, _ in parts],
        "defines": dict(recording.options.defines),
        "flags": recording.options.flags,
        "includes": recording.includes,
        "launches": [launch._asdict() for launch in sorted(recording.launches)],
    }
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


def _write(file: Path, text: str) -> None:
    # Reading takes one mark off, so a text that starts with its own gets a second.
    write_whole(file, text.encode("utf-8-sig" if text[:1] == "\ufeff" else "utf-8"))


def _load(file: Path, texts: dict[str, str]) -> Stored:
    """`texts` has the parts that were read before."""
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
                MAIN if name == parts else name: own for name, own in included.items()
            }
            parts = [parts]
        headers = [name for found in included.values() for name in found.values()]
        for name in {*parts, *headers} - texts.keys():
            texts[name] = _read_part(file.parent, name)
        flags, _ = parse(" ".join(fields["flags"]))
        profiles = fields.get("profiles", {LOCAL: [ANY_TARGET]})
        recording = Recording(
            options=flags.overridden_by(from_defines(fields["defines"])),
            files={
                MAIN: "".join(map(texts.__getitem__, parts)),
                **{n: texts[n] for n in headers},
            },
            includes=included,
            launches=frozenset(map(launch_from_json, fields["launches"])),
            profiles={name: list(map(str, own)) for name, own in profiles.items()},
        )
    except (ValueError, KeyError, TypeError, AttributeError, SourceError) as error:
        raise ConfigError(
            f"the recording {file} is damaged ({type(error).__name__}: {error}); "
            "delete it and record again"
        ) from None
    return Stored(file, recording, [file.parent / name for name in (*parts, *headers)])


def _read_part(folder: Path, name: str) -> str:
    file = folder / name
    if not (_FILE_NAME.fullmatch(name) and file.resolve().is_relative_to(folder.resolve())):
        raise SourceError(f"{name} is outside its folder")
    if (text := sources.read_source(file)) is None:
        raise SourceError(f"{name} is missing; git may be ignoring it")
    if name.startswith(f"{_PARTS}/") and name != _part_name(text):
        # The package would no longer find the program, and nobody would know why.
        raise SourceError(f"{name} was edited; keep formatters out of this folder")
    return text


def launch_from_json(fields: Mapping[str, Any]) -> Launch:
    return Launch(
        str(fields["kernel"]),
        tuple(map(int, fields["global_size"])),
        tuple(map(int, fields["local_size"])),
        bool(fields["has_offset"]),
    )
