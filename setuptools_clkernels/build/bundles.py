"""Reads bundles: zipped stores, which carry artifacts from one machine to another."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..config.targets import Target
from ..errors import BuildError
from ..messages import Remarks
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..runtime.digests import encode
from ..runtime.errors import DamagedDataError
from ..runtime.source import MIB
from ..runtime.store import INDEX_FILE, OBJECT_BYTES, OBJECTS, Artifact, StoredProgram
from .other_releases import AnyIndex, is_faulty, unknown_part
from .store import Code

BUNDLE_BYTES = 4096 * MIB
_ENTRY = re.compile(rf"{re.escape(INDEX_FILE)}|{OBJECTS}/([0-9a-f]{{32}})?")


class Bundled(NamedTuple):
    """What a project's bundles hold for its programs."""

    artifacts: Mapping[str, Sequence[Code]] = {}  # by program key
    faulty: Sequence[tuple[Path, str, Artifact]] = ()  # with the bundle and the program key
    remarks: Remarks = Remarks()


def check_sizes(archive: zipfile.ZipFile, prefix: str = "") -> None:
    """Raise DamagedDataError if the zipped store under `prefix` would unpack past the limits."""
    sizes = [e.file_size for e in archive.infolist() if e.filename.startswith(prefix)]
    if sum(sizes) > BUNDLE_BYTES or max(sizes, default=0) > OBJECT_BYTES:
        raise DamagedDataError(
            f"it unpacks past the limit of {BUNDLE_BYTES // MIB} MiB, "
            f"or of {OBJECT_BYTES // MIB} MiB for one file"
        )


@contextmanager
def open_bundle(file: Path) -> Iterator[AnyIndex]:
    """Open a bundle's index, without extracting anything. Raises BuildError."""
    try:
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                if not _ENTRY.fullmatch(name):
                    raise DamagedDataError(f"it has the foreign entry {name!r}")
            check_sizes(archive)
            yield AnyIndex(zipfile.Path(archive))
    except (OSError, zipfile.BadZipFile, DamagedDataError) as error:
        raise BuildError(
            f"the bundle {file} cannot be used: {error}. "
            "Make it again with `clkernels build --bundle`."
        ) from None


def read_bundles(inputs: Inputs) -> Bundled:
    """Collect the bundled artifacts that the project's programs can use."""
    warnings = [
        f"no bundle matches {pattern!r}; make one with `clkernels build --bundle`"
        for pattern, files in inputs.bundles.items()
        if not files
    ]
    # Of two artifacts for the same program and the same devices, the first is kept.
    by_program: dict[str, dict[bytes, Code]] = defaultdict(dict)
    faulty = []
    for file in (file for files in inputs.bundles.values() for file in files):
        try:
            useful, its_warnings = _read_bundle(file, inputs.programs)
        except BuildError as error:
            warnings.append(str(error))
            continue
        warnings += its_warnings
        for key, code in useful:
            artifact = code.artifact
            if is_faulty(artifact):
                faulty.append((file, key, artifact))
            else:
                requires = artifact.requires
                devices = encode([artifact.target, requires.identity, requires.variables])
                by_program[key].setdefault(devices, code)
    artifacts = {key: list(codes.values()) for key, codes in by_program.items()}
    return Bundled(artifacts, faulty, Remarks(warnings))


def _read_bundle(
    file: Path, programs: Sequence[SourceProgram]
) -> tuple[list[tuple[str, Code]], list[str]]:
    """Return a bundle's code for `programs`, each with its program's key, and any warnings."""
    by_key = {program.key: program for program in programs}
    useful = []
    stale: set[str] = set()
    unknown: set[str] = set()
    with open_bundle(file) as index:
        for stored in index.programs():
            program = by_key.get(stored.key)
            for artifact in stored.artifacts:
                if program is None or not _has_same_slots(stored, artifact, program):
                    stale.update(stored.names)
                elif part := unknown_part(artifact):
                    unknown.add(part)
                elif program.wants(Target(artifact.target)):
                    index.read(artifact.digest)  # check that it will unpack for the user
                    data = index.read_compressed(artifact.digest)
                    useful.append((stored.key, Code(artifact, data)))
    warnings = [
        f"the bundle {file.name} has artifacts with {part}, which this release does not "
        "know, so those are passed over; upgrade setuptools-clkernels"
        for part in sorted(unknown)
    ]
    if stale:
        warnings.append(
            f"the bundle {file.name} was made from other sources or options for "
            f"{', '.join(sorted(stale)[:10])}, so that part is not used; make it again"
        )
    return useful, warnings


def _has_same_slots(
    stored: StoredProgram, artifact: Artifact, program: SourceProgram
) -> bool:
    """Tell whether an artifact numbers its late defines as `program` does.

    One that was made under another setting of `late-defines` would mix up their values.
    """
    slots = program.late.slots if program.late else ()
    return not artifact.requires.late or list(stored.slots) == list(slots)
