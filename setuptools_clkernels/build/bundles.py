"""Bundles: a store in a zip, which carries artifacts from one machine to another."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..errors import BuildError
from ..project.inputs import Inputs
from ..runtime import limits
from ..runtime.errors import DamagedDataError
from ..runtime.store.entries import encode
from ..runtime.store.index import INDEX_FILE, OBJECTS, Index
from ..runtime.store.selection import is_known
from .store import Packed

_ENTRY = re.compile(rf"{re.escape(INDEX_FILE)}|{OBJECTS}/([0-9a-f]{{32}})?")


def write_bundle(file: Path, store: Mapping[str, bytes]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f"{file.name}.partial")
    with zipfile.ZipFile(partial, "w") as archive:
        for name, data in store.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date, to be reproducible
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    partial.replace(file)


def check_sizes(archive: zipfile.ZipFile, prefix: str = "") -> None:
    """Refuse, before anything is unpacked, a store that is past the limits."""
    sizes = [e.file_size for e in archive.infolist() if e.filename.startswith(prefix)]
    if sum(sizes) > limits.BUNDLE_BYTES or max(sizes, default=0) > limits.OBJECT_BYTES:
        raise DamagedDataError(
            f"it unpacks past the limit of {limits.BUNDLE_BYTES // limits.MIB} MiB, "
            f"or of {limits.OBJECT_BYTES // limits.MIB} MiB for one file"
        )


@contextmanager
def open_bundle(file: Path) -> Iterator[Index]:
    """A bundle is read where it lies. No name in it ever becomes a path on disk."""
    try:
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                if not _ENTRY.fullmatch(name):
                    raise DamagedDataError(f"it has the foreign entry {name!r}")
            check_sizes(archive)
            yield Index(zipfile.Path(archive))
    except (OSError, zipfile.BadZipFile, DamagedDataError) as error:
        raise BuildError(
            f"the bundle {file} cannot be used: {error}. "
            "Make it again with `clkernels build --bundle`."
        ) from None


def read_bundles(inputs: Inputs, warnings: list[str]) -> dict[str, list[Packed]]:
    """The bundled artifacts of the project's programs, by program key."""
    found: dict[str, dict[bytes, Packed]] = defaultdict(dict)
    for pattern, files in inputs.bundles.items():
        if not files:
            warnings.append(
                f"no bundle matches {pattern!r}; make one with `clkernels build --bundle`"
            )
        for file in files:
            try:
                useful = _read_bundle(file, inputs, warnings)
            except BuildError as error:
                warnings.append(str(error))
                continue
            for key, packed in useful:
                slot = encode([packed.artifact.target, packed.artifact.requires.identity])
                found[key].setdefault(slot, packed)
    return {key: list(slots.values()) for key, slots in found.items()}


def _read_bundle(
    file: Path, inputs: Inputs, warnings: list[str]
) -> list[tuple[str, Packed]]:
    programs = {program.key: program for program in inputs.programs}
    useful = []
    stale: list[str] = []
    with open_bundle(file) as index:
        for record in index.programs():
            if record.key not in programs:
                stale += record.names if record.artifacts else ()
                continue
            for artifact in record.artifacts:
                if is_known(artifact) and programs[record.key].wants(artifact.target):
                    index.read(artifact.digest)  # it must unpack for the user
                    data = index.read_packed(artifact.digest)
                    useful.append((record.key, Packed(artifact, data)))
    if stale:
        warnings.append(
            f"the bundle {file.name} was made from other sources or options for "
            f"{', '.join(sorted(set(stale))[:10])}, so that part is not used; make it again"
        )
    return useful
