"""Writes the store that `runtime.index` reads, for wheels and bundles alike."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..project.inputs import Inputs
from ..runtime.source.identity import digest
from ..runtime.store.entries import Artifact, Declaration, ProgramRecord, encode
from ..runtime.store.index import INDEX_FILE, OBJECTS, index_bytes


class Packed(NamedTuple):
    """An artifact with its compressed code."""

    artifact: Artifact
    data: bytes


def pack(data: bytes, *, compress: bool = True) -> bytes:
    return zlib.compress(data, 9 if compress else 0)


def store_files(
    inputs: Inputs, built: Mapping[str, Sequence[Packed]], *, editable: bool = False
) -> dict[str, bytes]:
    """The store's files by path. `built` has each program's artifacts, by its key."""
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
    for program in inputs.programs:
        own = built.get(program.key, ())
        for packed in own:
            add(packed.data)
        artifacts = sorted((packed.artifact for packed in own), key=_order)
        record = ProgramRecord(
            program.key,
            program.names,
            program.options,
            add_text(program.text),
            artifacts,
        )
        records[program.key] = add(pack(record.to_bytes()))
        for key in program.lookup_keys:
            by_lookup_key[key].append(records[program.key])

    kernels = {}
    for name, declared in inputs.declared.items():
        declaration = Declaration(
            sources=declared.sources,
            include_dirs=declared.include_dirs,
            files={path: add_text(text) for path, text in declared.files.items()},
            options=declared.programs[0].options,
            variants={p.options.signature: records[p.key] for p in declared.programs},
        )
        kernels[name] = add(pack(declaration.to_bytes()))
    project = str(inputs.project.root) if editable else None
    files[INDEX_FILE] = index_bytes(kernels, by_lookup_key, project)
    return dict(sorted(files.items()))


def _order(artifact: Artifact) -> tuple[int, str, bytes]:
    """The same wherever each artifact came from, with sm_90 before sm_100."""
    return len(artifact.target), artifact.target, encode(artifact.requires.identity)
