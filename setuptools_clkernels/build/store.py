"""Writes the store that `runtime.store` reads, for wheels and bundles alike."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..project.declarations import Declared
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..pyproject import read_table
from ..runtime.checkout import settings_stamp, stamp
from ..runtime.late import blank_out
from ..runtime.source import FOLDER_MARK, HeaderSearches, digest
from ..runtime.store import (
    FORMAT_VERSION,
    INDEX_FILE,
    OBJECTS,
    STORED_AS,
    Artifact,
    Declaration,
    ProgramRecord,
    encode,
)
from .listings import listings_of, spellings, words_of


class Packed(NamedTuple):
    """An artifact with its compressed code."""

    artifact: Artifact
    data: bytes


def pack(data: bytes, *, compress: bool = True) -> bytes:
    return zlib.compress(data, zlib.Z_DEFAULT_COMPRESSION if compress else 0)


def stored_fields(entry: Artifact | ProgramRecord | Declaration) -> dict[str, Any]:
    """Return an entry's fields as a store has them."""
    fields = {STORED_AS.get(name, name): value for name, value in entry._asdict().items()}
    if isinstance(entry, Artifact):
        fields["requires"] = {k: v for k, v in entry.requires._asdict().items() if v}
    elif isinstance(entry, ProgramRecord):
        fields["artifacts"] = list(map(stored_fields, entry.artifacts))
    return fields


def in_checkout(root: Path, folder: Path, *, is_editable: bool) -> dict[str, object]:
    """Give what leads from a store in `folder` to its project, with no path of this machine."""
    relative = Path(os.path.relpath(root, folder.resolve())).as_posix()
    return {
        "checkout": [relative, settings_stamp(read_table(root))],
        "editable": is_editable,
    }


def store_files(
    inputs: Inputs,
    built: Mapping[str, Sequence[Packed]],
    left_out: Mapping[str, Mapping[str, str]],
    more_fields: Mapping[str, object] = {},
) -> dict[str, bytes]:
    """Return the store's files by path.

    `built` has each program's artifacts by its key, and `left_out` why it has no more.
    `more_fields` go into the index. With those of `in_checkout`, the loader follows edits.
    """
    writer = _Writer(inputs, built)
    is_development = "checkout" in more_fields or "project" in more_fields
    listings = listings_of(inputs.programs)
    for program in inputs.programs:
        writer.add_program(
            program, listings.searches[program], left_out.get(program.key, {})
        )
    index = {
        "version": FORMAT_VERSION,
        "kernels": {
            name: writer.add_declaration(declared, has_stamps=is_development)
            for name, declared in inputs.declared.items()
        },
        "programs": {
            key: [writer.records[program.key] for program in programs]
            for key, programs in listings.by_key.items()
        },
        "shapes": {
            key: writer.serving_other_values(programs)
            for key, programs in listings.by_blanked_key.items()
        },
        "words": {key: writer.add_words(words) for key, words in listings.words.items()},
        "late": sorted({program.late.names for program in inputs.programs if program.late}),
        "folder_marks": any(FOLDER_MARK in program.text for program in inputs.programs),
        # The loader must then write headers into texts itself.
        "expands": is_development
        or any(map(_has_computed_include, inputs.declared.values())),
        "project": None,
        **more_fields,
    }
    return dict(sorted({**writer.files, INDEX_FILE: encode(index)}.items()))


class _Writer:
    """Collects a store's objects. Its methods that add one return the object's name."""

    def __init__(self, inputs: Inputs, built: Mapping[str, Sequence[Packed]]) -> None:
        self.root, self.built = inputs.project.root, built
        self.programs = {program.key: program for program in inputs.programs}
        self.files: dict[str, bytes] = {}
        self.records: dict[str, str] = {}  # by program key
        self._texts: dict[str, str] = {}

    def add(self, packed: bytes) -> str:
        name = digest(packed)
        self.files[f"{OBJECTS}/{name}"] = packed
        return name

    def add_text(self, text: str) -> str:
        if text not in self._texts:  # the variants of a matrix share one
            self._texts[text] = self.add(pack(text.encode()))
        return self._texts[text]

    def add_words(self, words: Iterable[str]) -> str:
        return self.add_text(" ".join(sorted(words)))

    def add_program(
        self,
        program: SourceProgram,
        searches_by_key: Mapping[str, HeaderSearches],
        left_out: Mapping[str, str],
    ) -> None:
        made = self.built.get(program.key, ())
        for packed in made:
            self.add(packed.data)
        record = ProgramRecord(
            program.key,
            program.names,
            program.options,
            self.add_text(program.text),
            sorted((packed.artifact for packed in made), key=_order),
            searches_by_key,
            program.late.slots if program.late else (),
            left_out,
            sorted(program.launches),
        )
        self.records[program.key] = self.add(pack(encode(stored_fields(record))))

    def add_declaration(self, declared: Declared, *, has_stamps: bool) -> str:
        default, words = declared.programs[0], words_of(declared.programs)
        variants: dict[str, str] = {}
        blanked: dict[str, list[SourceProgram]] = defaultdict(list)
        for program, options in spellings(declared.programs, words):
            variants.setdefault(options.signature, self.records[program.key])
            # Another kernel with the same content may have other late defines.
            kept = self.programs[program.key].late
            if program.late and kept and kept.key == program.late.key:
                signature = blank_out("", options, declared.late_defines).options.signature
                blanked[signature].append(program)
        declaration = Declaration(
            sources=declared.sources,
            include_dirs=declared.include_dirs,
            files={path: self.add_text(text) for path, text in declared.files.items()},
            options=default.options,
            variants=variants,
            links=declared.links,
            late=declared.late_defines,
            blanked={key: self.serving_other_values(same) for key, same in blanked.items()},
            text="" if _has_computed_include(declared) else self.add_text(default.text),
            words=self.add_words(words),
            stamps={
                path: stamp(self.root / path) for path in declared.searched if has_stamps
            },
        )
        return self.add(pack(encode(stored_fields(declaration))))

    def serving_other_values(self, programs: Iterable[SourceProgram]) -> list[str]:
        """Name one record of all that differ only in values that their artifacts leave open."""
        distinct: dict[object, str] = {}
        for program in programs:
            artifacts = [packed.artifact for packed in self.built.get(program.key, ())]
            offer = frozenset(a.digest for a in artifacts if a.requires.late)
            distinct.setdefault(offer, self.records[program.key])
        return list(distinct.values())


def _has_computed_include(declared: Declared) -> bool:
    return any(program.computed_includes for program in declared.programs)


def _order(artifact: Artifact) -> tuple[int, str, bytes]:
    """Order artifacts in the same way wherever each came from, with sm_90 before sm_100."""
    return (
        len(artifact.target),
        artifact.target,
        encode([artifact.requires.identity, artifact.requires.variables]),
    )


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Make a zip that depends on nothing but the files' names and content."""
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return whole.getvalue()
