"""Reads bundles. A bundle is a zipped store that carries artifacts to another machine."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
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
from .grouping import read_group, stored_groups
from .other_releases import AnyIndex, is_faulty, unknown_part
from .store import Code

BUNDLE_BYTES = 4096 * MIB  # the limit for all files of a bundle, uncompressed

# A bundle holds only the index, the folder of objects, and objects named by their digests.
_ALLOWED_ENTRY = re.compile(rf"{re.escape(INDEX_FILE)}|{OBJECTS}/([0-9a-f]{{32}})?")
_MAX_NAMES_SHOWN = 10


class FaultyArtifact(NamedTuple):
    """A bundled artifact that is not used, because the release that made it had a bug."""

    bundle: Path
    program_key: str
    artifact: Artifact


class Bundled(NamedTuple):
    """The code that a project's bundles have for the project's programs."""

    artifacts: Mapping[str, Sequence[Code]] = {}  # by program key
    faulty: Sequence[FaultyArtifact] = ()
    remarks: Remarks = Remarks()

    def without(self, vendors: Collection[str]) -> Bundled:
        """Return the same, without the code for these families of targets."""
        artifacts = {
            key: [code for code in codes if code.artifact.vendor not in vendors]
            for key, codes in self.artifacts.items()
        }
        return self._replace(artifacts=artifacts)


class _Contents(NamedTuple):
    """The code in one bundle that the project wants, and warnings about the other code."""

    codes: list[tuple[str, Code]]  # each with the key of its program
    warnings: list[str]


def check_sizes(archive: zipfile.ZipFile, prefix: str = "") -> None:
    """Raise DamagedDataError if the zip's files under `prefix` are too large to read safely."""
    entries = [entry for entry in archive.infolist() if entry.filename.startswith(prefix)]
    sizes = [entry.file_size for entry in entries]
    if sum(sizes) > BUNDLE_BYTES or max(sizes, default=0) > OBJECT_BYTES:
        raise DamagedDataError(
            f"it unpacks past the limit of {BUNDLE_BYTES // MIB} MiB, "
            f"or of {OBJECT_BYTES // MIB} MiB for one file"
        )


@contextmanager
def open_bundle(file: Path) -> Iterator[AnyIndex]:
    """Open a bundle's index without extracting any file. Raises BuildError for a bad bundle."""
    try:
        with zipfile.ZipFile(file) as archive:
            for name in archive.namelist():
                if not _ALLOWED_ENTRY.fullmatch(name):
                    raise DamagedDataError(f"it has the foreign entry {name!r}")
            check_sizes(archive)
            yield AnyIndex(zipfile.Path(archive))
    except (OSError, zipfile.BadZipFile, DamagedDataError) as error:
        raise BuildError(
            f"the bundle {file} cannot be used: {error}. "
            "Make it again with `clkernels build --bundle`."
        ) from None


def read_bundles(inputs: Inputs) -> Bundled:
    """Read all bundles of a project, and collect the artifacts that its programs can use."""
    warnings = [
        f"no bundle matches {pattern!r}; make one with `clkernels build --bundle`"
        for pattern, files in inputs.bundles.items()
        if not files
    ]
    by_program: dict[str, dict[bytes, Code]] = defaultdict(dict)
    faulty = []
    for file in chain.from_iterable(inputs.bundles.values()):
        try:
            contents = _read_bundle(file, inputs.programs)
        except BuildError as error:
            warnings.append(str(error))
            continue
        warnings += contents.warnings
        for key, code in contents.codes:
            if is_faulty(code.artifact):
                faulty.append(FaultyArtifact(file, key, code.artifact))
            else:
                # If two artifacts are for the same program and devices, keep the first.
                by_program[key].setdefault(_devices_key(code.artifact), code)
    artifacts = {key: list(codes.values()) for key, codes in by_program.items()}
    return Bundled(artifacts, faulty, Remarks(warnings))


def _devices_key(artifact: Artifact) -> bytes:
    """Return a key that is equal for artifacts that were compiled for the same devices."""
    requires = artifact.requires
    return encode([artifact.target, requires.identity, requires.variables])


def _read_bundle(file: Path, programs: Sequence[SourceProgram]) -> _Contents:
    """Read the code that one bundle has for `programs`. Raises BuildError for a bad bundle."""
    by_key = {program.key: program for program in programs}
    codes = []
    outdated_names: set[str] = set()
    unknown_parts: set[str] = set()
    with open_bundle(file) as index:
        for stored in index.programs():
            program = by_key.get(stored.key)
            wanted = []
            for artifact in stored.artifacts:
                if program is None or not _has_same_slots(stored, artifact, program):
                    outdated_names.update(stored.names)
                elif part := unknown_part(artifact):
                    unknown_parts.add(part)
                elif program.wants(Target(artifact.target)):
                    wanted.append(artifact)
            for group in stored_groups(wanted):
                for artifact, code in zip(group, read_group(index, group), strict=True):
                    codes.append((stored.key, Code.of(artifact, code)))

    warnings = [
        f"the bundle {file.name} has artifacts with {part}, which this release does not "
        "know, so they are not used; upgrade setuptools-clkernels"
        for part in sorted(unknown_parts)
    ]
    if outdated_names:
        shown = ", ".join(sorted(outdated_names)[:_MAX_NAMES_SHOWN])
        warnings.append(
            f"the bundle {file.name} was made from other sources or options for {shown}, "
            "so that code is not used; make the bundle again"
        )
    return _Contents(codes, warnings)


def _has_same_slots(
    stored: StoredProgram, artifact: Artifact, program: SourceProgram
) -> bool:
    """Tell whether a bundled artifact has the same late defines as `program`, in order.

    The loader writes their values in by position. So an artifact that was built with
    another `late-defines` setting would get the wrong values.
    """
    if not artifact.requires.late:
        return True
    slots = program.late.slots if program.late else ()
    return list(stored.slots) == list(slots)
