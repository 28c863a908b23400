"""Writes the store that `runtime.store` reads, for wheels and bundles alike."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..project.declarations import Declared
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..runtime.checkout import declarations_digest
from ..runtime.digests import digest, encode, text_digest
from ..runtime.expansion.headers import LEFT_OUT
from ..runtime.find import TextKey, lookup_key
from ..runtime.store import (
    FORMAT_VERSION,
    INDEX_FILE,
    OBJECTS,
    Artifact,
    Checkout,
    Declaration,
    Listing,
    StoredProgram,
)


class Code(NamedTuple):
    """An artifact's description, with the content of its object."""

    artifact: Artifact
    data: bytes  # compressed

    @classmethod
    def of(cls, artifact: Artifact, code: bytes) -> Code:
        """Compress `code` into an object of its own, and point `artifact` to that."""
        # Decompressing a CPU driver's large binary would take longer than the rest of a load.
        data = compress(code, only_framing=artifact.target == "host")
        return cls(
            artifact._replace(digest=digest(data), size=len(code), offset=None), data
        )


def compress(data: bytes, *, only_framing: bool = False) -> bytes:
    """Make the content of an object. With `only_framing`, the data stays as large as it is."""
    return zlib.compress(data, 0 if only_framing else zlib.Z_DEFAULT_COMPRESSION)


def artifact_fields(artifact: Artifact) -> dict[str, Any]:
    """Return an artifact as a store's JSON has it."""
    requires = {name: value for name, value in artifact.requires._asdict().items() if value}
    return {**artifact._asdict(), "requires": requires}


def program_fields(program: StoredProgram) -> dict[str, Any]:
    """Return a program as a store's JSON has it."""
    return {**program._asdict(), "artifacts": list(map(artifact_fields, program.artifacts))}


def checkout_of(root: Path, store_folder: Path | None, *, is_editable: bool) -> Checkout:
    """Describe the way from a store to the project in `root`.

    For a store in a folder, that is a relative path, which tells nothing of this machine.
    `store_folder` is None for a store that exists only in memory.
    """
    path = os.path.relpath(root, store_folder.resolve()) if store_folder else root
    pyproject = (root / "pyproject.toml").read_bytes()
    declarations = declarations_digest(pyproject)
    return Checkout(Path(path).as_posix(), digest(pyproject), declarations, is_editable)


def store_files(
    inputs: Inputs,
    artifacts: Mapping[str, Sequence[Code]],
    left_out: Mapping[str, Mapping[str, str]],
    *,
    checkout: Checkout | None = None,
    made_from: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """Return the store's files by path. `artifacts` and `left_out` are by program key.

    With `checkout`, the loader follows edits to the project's files. `made_from` has the
    versions of the packages that a pack was recorded from.
    """
    programs = inputs.programs
    late_names = sorted({name for p in programs if p.late for name, _ in p.late.slots})
    writer = _Writer(late_names)
    for program in programs:
        writer.add_program(
            program, artifacts.get(program.key, ()), left_out.get(program.key, {})
        )
    kernels = {name: writer.add_declaration(one) for name, one in inputs.declared.items()}
    has_computed_include = any(map(_has_computed_include, inputs.declared.values()))
    index = {
        "version": FORMAT_VERSION,
        "kernels": kernels,
        "programs": writer.listings,
        "late": late_names,
        "folder_marks": any(program.has_folder_marks for program in programs),
        "expands": bool(checkout) or has_computed_include,
        "checkout": checkout,
        "made_from": made_from,
    }
    return dict(sorted({**writer.files, INDEX_FILE: encode(index)}.items()))


class _Writer:
    """Collects a store's objects and listings. Methods that add an object return its name."""

    def __init__(self, late_names: Sequence[str]) -> None:
        self.late_names = late_names
        self.files: dict[str, bytes] = {}
        self.listings: dict[str, list[Listing]] = defaultdict(list)  # by lookup key
        self._texts: dict[str, str] = {}
        self._offered: set[object] = set()

    def add(self, compressed: bytes) -> str:
        name = digest(compressed)
        self.files[f"{OBJECTS}/{name}"] = compressed
        return name

    def add_json(self, value: object) -> str:
        return self.add(compress(encode(value)))

    def add_text(self, text: str) -> str:
        if text not in self._texts:  # the variants of a matrix share one
            self._texts[text] = self.add(compress(text.encode()))
        return self._texts[text]

    def add_program(
        self, program: SourceProgram, codes: Sequence[Code], left_out: Mapping[str, str]
    ) -> None:
        """Add a program with its code, and list it under each text that leads to it."""
        for code in codes:
            self.add(code.data)
        artifacts = sorted((code.artifact for code in codes), key=_artifact_order)
        keys = {
            text: TextKey.of(text, self.late_names) for text in program.searches_by_text
        }
        searches = {
            key.digest: program.searches_by_text[text] for text, key in keys.items()
        }
        stored = StoredProgram(
            key=program.key,
            names=program.names,
            options=program.options,
            text=self.add_text(program.text),
            artifacts=artifacts,
            text_key=text_digest(program.text),
            searches=searches,
            slots=program.late.slots if program.late else (),
            unread=program.unread,
            left_out=left_out,
            launches=self.add_json(sorted(program.launches)) if program.launches else "",
        )
        name = self.add_json(program_fields(stored))
        self._list(name, stored, TextKey(stored.text_key), has_its_slots=True)
        for text, key in keys.items():
            if key.digest != stored.text_key:
                has_its_slots = program.late is not None and program.late.written == text
                self._list(name, stored, key, has_its_slots=has_its_slots)

    def _list(
        self, name: str, program: StoredProgram, text_key: TextKey, *, has_its_slots: bool
    ) -> None:
        """List a program under one text.

        `has_its_slots` is false if the program's slots were numbered in another text that
        expands to the same. It is then listed only for its own values.
        """
        key, slots = lookup_key(text_key, program.options, self.late_names)
        may_differ = set(program.unread)
        # Many programs may differ only in values that their shared code leaves open. A
        # lookup with a new value need not try more than one of them.
        flexible = [artifact for artifact in program.artifacts if artifact.requires.late]
        open_slots = {int(n) for artifact in flexible for n in artifact.requires.late}
        open_names = {program.slots[number][0] for number in open_slots}
        fixed_slots = [slot for slot in slots if slot[0] not in open_names]
        offer = key, frozenset(artifact.digest for artifact in flexible), tuple(fixed_slots)
        if offer not in self._offered:
            self._offered.add(offer)
            may_differ |= open_names
        listing = Listing(name, slots, sorted(may_differ) if has_its_slots else ())
        self.listings[key].append(listing)

    def add_declaration(self, declared: Declared) -> str:
        default = declared.programs[0]
        has_one_text = not _has_computed_include(declared)
        declaration = Declaration(
            options=default.options,
            text=self.add_text(default.text) if has_one_text else "",
            text_key=text_digest(default.text) if has_one_text else "",
            sources=declared.sources,
            include_dirs=declared.include_dirs,
            files={path: self.add_text(text) for path, text in declared.files.items()},
            links=declared.links,
            left_out=[path for path, text in declared.files.items() if text == LEFT_OUT],
        )
        return self.add_json(declaration._asdict())


def _has_computed_include(declared: Declared) -> bool:
    return any(program.computed_includes for program in declared.programs)


def _artifact_order(artifact: Artifact) -> tuple[int, str, bytes]:
    """Return a sort key that ignores where an artifact came from, and puts sm_90 before sm_100."""
    driver = encode([artifact.requires.identity, artifact.requires.variables])
    return len(artifact.target), artifact.target, driver


def zipped(files: Mapping[str, bytes]) -> bytes:
    """Make a zip that depends only on the names and the content of the files."""
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w") as archive:
        for name, data in files.items():
            archive.writestr(zip_entry(name), data)
    return whole.getvalue()


def zip_entry(name: str) -> zipfile.ZipInfo:
    """Return the entry for a new file in a zip. It is the same at any time, on any system."""
    entry = zipfile.ZipInfo(name)
    entry.create_system = 3  # Unix
    entry.external_attr = 0o100644 << 16
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry
