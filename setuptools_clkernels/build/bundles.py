"""Reads and writes bundles: stores in zips, which carry artifacts between machines."""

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
from ..project.inputs import Inputs
from ..project.programs import SourceProgram
from ..runtime.device import unknown_part
from ..runtime.errors import DamagedDataError
from ..runtime.source import MIB
from ..runtime.store import (
    INDEX_FILE,
    OBJECT_BYTES,
    OBJECTS,
    Artifact,
    Index,
    ProgramRecord,
    encode,
)
from .store import Packed

BUNDLE_BYTES = 4096 * MIB
_ENTRY = re.compile(rf"{re.escape(INDEX_FILE)}|{OBJECTS}/([0-9a-f]{{32}})?")


def is_faulty(artifact: Artifact) -> bool:
    """Tell whether the release that made an artifact is known to get its kind wrong."""
    vendor = artifact.vendor
    if artifact.producer in ("0.1.0", "0.2.0"):
        return True
    if artifact.producer not in ("0.3.0", "0.4.0"):
        return False
    # That release did not note the driver's variables, and was unsound with late defines.
    if artifact.producer == "0.3.0" and (
        vendor in ("host", "intel") or artifact.requires.late
    ):
        return True
    if vendor == "host":  # both missed the settings in the files of Intel's drivers
        return artifact.requires.identity.get("platform", "").startswith("Intel")
    if vendor == "nvidia":  # their ptxas had a bug for Blackwell
        return int(artifact.requires.architecture.removeprefix("sm_")) >= 100
    return vendor == "spirv"  # a constant pointer lost its offset


class Bundled(NamedTuple):
    artifacts: dict[str, list[Packed]]  # by program key
    faulty: list[tuple[Path, str, str, str]]  # left out: bundle, producer, key, target

    def account_for_faulty(
        self, built: Mapping[str, Sequence[Packed]], warnings: list[str]
    ) -> list[str]:
        """Warn of those that nothing replaced, and give notes on the others."""
        groups = defaultdict(set)
        for file, producer, key, target in self.faulty:
            is_replaced = any(p.artifact.target == target for p in built.get(key, ()))
            groups[file.name, producer, is_replaced].add(target)
        notes: list[str] = []
        for (name, producer, is_replaced), targets in groups.items():
            outcome = "compiled again" if is_replaced else "left out; make the bundle again"
            (notes if is_replaced else warnings).append(
                f"the bundle {name} has code for {', '.join(sorted(targets))} from release "
                f"{producer}, which is known to be faulty, so that was {outcome}"
            )
        return notes


def check_sizes(archive: zipfile.ZipFile, prefix: str = "") -> None:
    """Refuse, before anything is unpacked, a store that is past the limits."""
    sizes = [e.file_size for e in archive.infolist() if e.filename.startswith(prefix)]
    if sum(sizes) > BUNDLE_BYTES or max(sizes, default=0) > OBJECT_BYTES:
        raise DamagedDataError(
            f"it unpacks past the limit of {BUNDLE_BYTES // MIB} MiB, "
            f"or of {OBJECT_BYTES // MIB} MiB for one file"
        )


@contextmanager
def open_bundle(file: Path) -> Iterator[Index]:
    """Open a bundle's index, or raise BuildError.

    A bundle is read where it lies. No name in it ever becomes a path on disk.
    """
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


def read_bundles(inputs: Inputs, warnings: list[str]) -> Bundled:
    """Collect the bundled artifacts that the project's programs can use."""
    by_key: dict[str, dict[bytes, Packed]] = defaultdict(dict)
    faulty = []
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
                artifact = packed.artifact
                if is_faulty(artifact):
                    faulty.append((file, artifact.producer, key, artifact.target))
                else:
                    requires = artifact.requires
                    slot = encode([artifact.target, requires.identity, requires.variables])
                    by_key[key].setdefault(slot, packed)
    return Bundled({key: list(slots.values()) for key, slots in by_key.items()}, faulty)


def _read_bundle(
    file: Path, inputs: Inputs, warnings: list[str]
) -> list[tuple[str, Packed]]:
    programs = {program.key: program for program in inputs.programs}
    useful = []
    stale: list[str] = []
    unknown: set[str] = set()
    with open_bundle(file) as index:
        for record in index.programs():
            if (program := programs.get(record.key)) is None:
                stale += record.names if record.artifacts else ()
                continue
            for artifact in record.artifacts:
                if part := unknown_part(artifact):
                    unknown.add(part)
                elif not _has_the_late_defines(record, artifact, program):
                    stale += record.names
                elif program.wants(Target(artifact.target)):
                    index.read(artifact.digest)  # it must unpack for the user
                    data = index.read_packed(artifact.digest)
                    useful.append((record.key, Packed(artifact, data)))
    if stale:
        warnings.append(
            f"the bundle {file.name} was made from other sources or options for "
            f"{', '.join(sorted(set(stale))[:10])}, so that part is not used; make it again"
        )
    warnings += (
        f"the bundle {file.name} has artifacts with {part}, which this release does not "
        "know, so those are passed over; upgrade setuptools-clkernels"
        for part in sorted(unknown)
    )
    return useful


def _has_the_late_defines(
    record: ProgramRecord, artifact: Artifact, program: SourceProgram
) -> bool:
    """Tell whether an artifact was made with the program's late defines.

    Slots go by number, so an artifact made under other `late-defines` would mix them up.
    """
    is_same = list(record.slots) == list(program.late.slots if program.late else ())
    return is_same or not artifact.requires.late
