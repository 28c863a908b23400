"""Writes the store that `runtime.store.index` reads, for wheels and bundles alike."""

from __future__ import annotations

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..project.declarations import Declared
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..pyproject import read_table
from ..runtime.core.source.folders import MARK
from ..runtime.core.source.identity import digest
from ..runtime.core.store import INDEX_FILE, OBJECTS
from ..runtime.core.store.entries import Artifact, Declaration, ProgramRecord, encode
from ..runtime.core.store.freshness import settings_stamp, stamp
from ..runtime.core.store.index import FORMAT_VERSION


class Packed(NamedTuple):
    """An artifact with its compressed code."""

    artifact: Artifact
    data: bytes


def pack(data: bytes, *, compress: bool = True) -> bytes:
    return zlib.compress(data, zlib.Z_DEFAULT_COMPRESSION if compress else 0)


def in_checkout(root: Path, folder: Path, *, is_editable: bool) -> dict[str, object]:
    """What leads from a store in `folder` to its project, with no path of this machine."""
    relative = Path(os.path.relpath(root, folder.resolve())).as_posix()
    return {
        "checkout": [relative, settings_stamp(read_table(root))],
        "editable": is_editable,
    }


def store_files(
    inputs: Inputs,
    built: Mapping[str, Sequence[Packed]],
    left_out: Mapping[str, Mapping[str, str]],
    development: Mapping[str, object] = {},
) -> dict[str, bytes]:
    """The store's files by path.

    `built` has each program's artifacts by its key, and `left_out` why it has no more.
    With `development`, from `in_checkout`, the loader follows edits to the sources.
    """
    root = inputs.project.root
    files: dict[str, bytes] = {}
    texts: dict[str, str] = {}

    def add(packed: bytes) -> str:
        name = digest(packed)
        files[f"{OBJECTS}/{name}"] = packed
        return name

    def add_text(text: str) -> str:
        if text not in texts:  # the variants of a matrix share one
            texts[text] = add(pack(text.encode()))
        return texts[text]

    records: dict[str, str] = {}
    by_lookup_key: dict[str, list[str]] = defaultdict(list)
    by_blanked_key: dict[str, list[SourceProgram]] = defaultdict(list)
    for program in inputs.programs:
        own = built.get(program.key, ())
        for packed in own:
            add(packed.data)
        artifacts = sorted((packed.artifact for packed in own), key=_order)
        searches_by_key = dict(program.searches_by_key)
        if program.late:
            searches_by_key[program.late.key] = program.late.searches
            by_blanked_key[program.late.key].append(program)
        record = ProgramRecord(
            program.key,
            program.names,
            program.options,
            add_text(program.text),
            artifacts,
            searches_by_key,
            program.late.slots if program.late else (),
            left_out.get(program.key, {}),
            sorted(program.launches),
        )
        records[program.key] = add(pack(record.to_bytes()))
        for key in program.searches_by_key:
            by_lookup_key[key].append(records[program.key])

    def serving_other_values(programs: Iterable[SourceProgram]) -> list[str]:
        """Of programs that differ only in values that their artifacts leave open, one."""
        distinct: dict[object, str] = {}
        for program in programs:
            own = [packed.artifact for packed in built.get(program.key, ())]
            offer = frozenset(artifact.digest for artifact in own if artifact.requires.late)
            distinct.setdefault(offer, records[program.key])
        return list(distinct.values())

    merged = {program.key: program for program in inputs.programs}
    kernels = {}
    for name, declared in inputs.declared.items():
        declaration = Declaration(
            sources=declared.sources,
            include_dirs=declared.include_dirs,
            files={path: add_text(text) for path, text in declared.files.items()},
            options=declared.programs[0].options,
            variants={p.options.signature: records[p.key] for p in declared.programs},
            links=declared.links,
            late=declared.late_defines,
            stamps={path: stamp(root / path) for path in declared.searched}
            if development
            else {},
            blanked={
                signature: serving_other_values(own)
                for signature, own in _by_blanked_options(declared, merged).items()
            },
        )
        kernels[name] = add(pack(declaration.to_bytes()))
    index = {
        "version": FORMAT_VERSION,
        "kernels": kernels,
        "programs": by_lookup_key,
        "late": sorted({program.late.names for program in inputs.programs if program.late}),
        "shapes": {key: serving_other_values(own) for key, own in by_blanked_key.items()},
        "folder_marks": any(MARK in program.text for program in inputs.programs),
        "project": None,
        **development,
    }
    files[INDEX_FILE] = encode(index)
    return dict(sorted(files.items()))


def _by_blanked_options(
    declared: Declared, merged: Mapping[str, SourceProgram]
) -> dict[str, list[SourceProgram]]:
    blanked = defaultdict(list)
    for program in declared.programs:
        # Another kernel with the same content may have other late defines.
        if (
            program.late
            and (kept := merged[program.key].late)
            and kept.key == program.late.key
        ):
            blanked[program.late.options.signature].append(program)
    return blanked


def _order(artifact: Artifact) -> tuple[int, str, bytes]:
    """The same wherever each artifact came from, with sm_90 before sm_100."""
    return len(artifact.target), artifact.target, encode(artifact.requires.identity)
