"""Works out which GPUs the code of a build serves, and writes that as a short table."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..config.targets import Target
from ..runtime.device import Device
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Requirements
from .gpus import GPUS, VENDOR_NAMES, Gpu, is_target_for

# How the reason in `StoredProgram.left_out` starts if a source build would fail as well.
CANNOT_RUN = "the device cannot run it anyway: "

_WIDTH = 88
_LEAST_WIDTH_OF_NAMES = 30
_SPIRV_DEVICES = "devices whose driver gains from SPIR-V"


class ProgramCode(NamedTuple):
    """What a build made of one program."""

    artifacts: Sequence[Artifact]
    left_out: Mapping[str, str]  # each target that has no artifact, and why


class _Kind(NamedTuple):
    """The fields of an artifact that decide which GPUs it is for."""

    target: str
    format: str
    architecture: str

    @classmethod
    def of(cls, artifact: Artifact) -> _Kind:
        return cls(artifact.target, artifact.format, artifact.requires.architecture)

    def fits(self, device: Device) -> bool:
        """Tell whether such an artifact is of the device's own vendor, and for its hardware."""
        requires = Requirements(architecture=self.architecture)
        artifact = Artifact(self.target, self.format, "", 0, (), requires)
        return artifact.vendor == device.driver and not hardware_mismatch(artifact, device)


class Counts(NamedTuple):
    """How many programs a device gets in each way. Those for other devices are not counted."""

    native: int = 0
    ptx: int = 0
    spirv: int = 0
    source: int = 0  # the build tried, and made no code
    cannot_run: int = 0

    def __str__(self) -> str:
        words = ("native", "as PTX", "as SPIR-V", "from source", "cannot run")
        parts = [
            f"{count} {word}" for count, word in zip(self, words, strict=True) if count
        ]
        return ", ".join(parts) or "no code"


class Row(NamedTuple):
    """The devices of one vendor that get the same numbers of programs."""

    vendor: str  # a family of targets
    names: Sequence[str]
    counts: Counts

    def to_json(self) -> dict[str, Any]:
        return {"vendor": self.vendor, "names": self.names, **self.counts._asdict()}


def rows_for(programs: Sequence[ProgramCode]) -> list[Row]:
    """Return the rows of the table: first each vendor's GPUs, and then any other devices."""
    rows = []
    counts_by_gpu = _counts_by_gpu(programs)
    for vendor in VENDOR_NAMES:
        gpus = [gpu for gpu in GPUS if gpu.target.vendor == vendor]
        names = _names_by_counts({gpu: counts_by_gpu[gpu] for gpu in gpus})
        for name, counts in _unlisted(vendor, programs).items():
            names[counts].append(name)
        rows += _rows(vendor, names)
    for family in ("spirv", "host"):
        names = defaultdict(list)
        for name, counts in _unlisted(family, programs).items():
            names[counts].append(name)
        rows += _rows(family, names)
    return rows


def table(rows: Sequence[Row], program_count: int) -> str:
    """Write the rows as text, under a heading."""
    noun = "program" if program_count == 1 else "programs"
    lines = [f"GPUs served, of {program_count} {noun}:"]
    counts_width = max(len(str(row.counts)) for row in rows)
    rows_by_vendor = Counter(row.vendor for row in rows)
    for vendor, names, counts in rows:
        start = f"  {VENDOR_NAMES.get(vendor, vendor):8}{counts!s:{counts_width}}  "
        if not any(counts) and rows_by_vendor[vendor] == 1:
            lines.append(start.rstrip())  # the vendor's name says it all
            continue
        width = max(_WIDTH - len(start), _LEAST_WIDTH_OF_NAMES)
        for line in _wrapped(names, width):
            lines.append(start + line)
            start = " " * len(start)
    return "\n".join(lines)


def reasons_left_out(left_out: Mapping[str, str], device: Device) -> dict[str, str]:
    """Return the part of a program's `left_out` that is about a GPU."""
    return {
        target: reason
        for target, reason in left_out.items()
        if _is_target_for(target, device)
    }


def cannot_run(reasons: Iterable[str]) -> bool:
    """Tell whether any of these reasons says that a source build would fail as well."""
    return any(reason.startswith(CANNOT_RUN) for reason in reasons)


def _counts_by_gpu(programs: Sequence[ProgramCode]) -> dict[Gpu, Counts]:
    kinds_by_program = [set(map(_Kind.of, program.artifacts)) for program in programs]
    all_kinds = set[_Kind]().union(*kinds_by_program)
    counts = {}
    for gpu in GPUS:
        device = gpu.device
        fitting = {kind for kind in all_kinds if kind.fits(device)}
        ways: Counter[str] = Counter()
        for program, kinds in zip(programs, kinds_by_program, strict=True):
            formats = {kind.format for kind in kinds & fitting}
            reasons = reasons_left_out(program.left_out, device).values()
            ways[_way(formats, list(reasons))] += 1
        counts[gpu] = _as_counts(ways)
    return counts


def _unlisted(family: str, programs: Sequence[ProgramCode]) -> dict[str, Counts]:
    """Count the programs of a family's targets that are for no GPU in our list, by name."""
    ways: dict[str, Counter[str]] = defaultdict(Counter)
    for program in programs:
        for artifact in program.artifacts:
            if artifact.vendor == family and not _fits_a_listed_gpu(_Kind.of(artifact)):
                ways[_name_of_devices(artifact)][_way({artifact.format}, ())] += 1
        for target, reason in program.left_out.items():
            if Target(target).vendor == family and not _is_for_a_listed_gpu(target):
                name = _SPIRV_DEVICES if family == "spirv" else target
                ways[name][_way(set(), [reason])] += 1
    return {name: _as_counts(ways[name]) for name in sorted(ways)}


def _way(formats: set[str], reasons: Sequence[str]) -> str:
    """Name the field of Counts for one program on one device, or return "" for none."""
    for best in ("native", "ptx", "spirv"):
        if best in formats:
            return best
    if cannot_run(reasons):
        return "cannot_run"
    return "source" if reasons else ""


def _as_counts(ways: Counter[str]) -> Counts:
    return Counts(*(ways[field] for field in Counts._fields))


def _name_of_devices(artifact: Artifact) -> str:
    if artifact.format == "spirv":
        return _SPIRV_DEVICES
    identity = artifact.requires.identity
    return identity.get("device") or identity.get("device version") or artifact.target


def _names_by_counts(counts_by_gpu: Mapping[Gpu, Counts]) -> dict[Counts, list[str]]:
    """Group GPUs by their counts. A series whose GPUs all fare alike gets just one name."""
    counts_by_series = defaultdict(set)
    for gpu, counts in counts_by_gpu.items():
        counts_by_series[gpu.series].add(counts)
    names: dict[Counts, list[str]] = defaultdict(list)
    for gpu, counts in counts_by_gpu.items():
        name = gpu.series if len(counts_by_series[gpu.series]) == 1 else gpu.name
        if name not in names[counts]:
            names[counts].append(name)
    return names


def _rows(vendor: str, names: Mapping[Counts, Sequence[str]]) -> list[Row]:
    """Make a vendor's rows, with the best served first."""
    return [Row(vendor, names[counts], counts) for counts in sorted(names, reverse=True)]


def _wrapped(names: Sequence[str], width: int) -> Iterator[str]:
    """Yield lines of comma-separated names. No name is split between two lines."""
    joined = ", ".join(name.replace(" ", "\N{NO-BREAK SPACE}") for name in names)
    for line in textwrap.wrap(
        joined, width, break_long_words=False, break_on_hyphens=False
    ):
        yield line.replace("\N{NO-BREAK SPACE}", " ")


def _is_for_a_listed_gpu(target: str) -> bool:
    devices = _listed_devices(Target(target).vendor)
    return any(_is_target_for(target, device) for device in devices)


# A package may have thousands of programs, and they all raise the same few questions.


@cache
def _fits_a_listed_gpu(kind: _Kind) -> bool:
    return any(map(kind.fits, _listed_devices(Target(kind.target).vendor)))


@cache
def _is_target_for(target: str, device: Device) -> bool:
    return is_target_for(Target(target), device)


@cache
def _listed_devices(vendor: str) -> list[Device]:
    return [gpu.device for gpu in GPUS if gpu.target.vendor == vendor]
