"""Works out which programs of a command are prebuilt, and how much time that saves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..build.gpus import Gpu
from ..build.other_releases import AnyIndex
from ..project.recordings import LOCAL
from ..recorder.observation import Observation
from ..recorder.profiles import Profile
from .nearest import Nearest
from .verdicts import Verdict, verdicts_for

WHAT_IS_TIMED = (
    "These times are for a first start with this machine's driver. They count only builds "
    "through pyopencl: anything that the command compiles in another way is not measured, "
    "and does not get faster."
)


class Coverage(NamedTuple):
    """How much of the compiling in one run of a command a package's prebuilt code replaces."""

    run: Observation
    verdicts: list[Verdict]  # the slowest first
    gpus: Sequence[str] = ()  # if set, the verdicts are for these relatives of the profile

    @property
    def name(self) -> str:
        """The name of the run's profile, or `local` for a run on this machine's devices."""
        name = self.run.profile.name if self.run.profile else LOCAL
        return f"{name} on {', '.join(self.gpus)}" if self.gpus else name

    @property
    def cannot_run(self) -> int:
        """The number of the command's programs that the device could not build either."""
        return sum(verdict.cannot_run for verdict in self.verdicts)

    @property
    def programs(self) -> int:
        """The number of the command's programs that the device can run."""
        return len(self.run.programs) - self.cannot_run

    @property
    def prebuilt(self) -> int:
        """The number of the command's programs that have prebuilt code."""
        return sum(verdict.is_prebuilt for verdict in self.verdicts)

    @property
    def seconds(self) -> float:
        """The total time that the command spent compiling those programs."""
        return sum(verdict.seconds for verdict in self.verdicts if not verdict.cannot_run)

    @property
    def saved_seconds(self) -> float:
        """The compile time that the prebuilt code saves."""
        return sum(verdict.seconds for verdict in self.verdicts if not verdict.reason)

    @property
    def percent_of_programs(self) -> float:
        """The percentage of the command's programs that have prebuilt code."""
        if self.cannot_run and not self.programs:
            return 100  # nothing is missing that the device could use
        count = max(self.programs, 1)
        return 100 * (self.prebuilt / count)

    @property
    def percent_of_seconds(self) -> float:
        """The percentage of the compile time that the prebuilt code saves."""
        if not self.seconds:
            return self.percent_of_programs
        return 100 * (self.saved_seconds / self.seconds)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.prebuilt} of {self.programs} programs prebuilt "
            f"({int(self.percent_of_programs)}%), which saves {self.saved_seconds:.2f} s "
            f"of the command's {self.run.seconds:.2f} s; "
            f"pyopencl spent {self.seconds:.2f} s building"
        )

    def to_json(self) -> dict[str, Any]:
        """Return the fields that `clkernels coverage --json` prints for this run."""
        misses = [
            {"kernel": verdict.kernel, "reason": verdict.reason, "seconds": verdict.seconds}
            for verdict in self.verdicts
            if not verdict.is_prebuilt
        ]
        return {
            "status": self.run.status,
            "programs": self.programs,
            "cannot_run": self.cannot_run,
            "prebuilt": self.prebuilt,
            "command_seconds": self.run.seconds,
            "seconds": self.seconds,
            "prebuilt_seconds": self.saved_seconds,
            "misses": misses,
        }


def coverage(index: AnyIndex, run: Observation) -> Coverage:
    """Look up each program of a run in `index` as the loader would, without loading any code."""
    return Coverage(run, _verdicts(index, run, run.profile, Nearest(index)))


def coverage_of_relatives(
    index: AnyIndex, own: Coverage, relatives: Sequence[Gpu]
) -> list[Coverage]:
    """Judge a profile's run for other GPUs, and report on those that get less than it does.

    GPUs that lack the same programs share a report.
    """
    profile = own.run.profile
    assert profile
    nearest = Nearest(index)
    names = defaultdict(list)
    verdicts_by_misses: dict[tuple[str, ...], list[Verdict]] = {}
    for gpu in relatives:
        relative = replace(profile, device=gpu.in_place_of(profile.device))
        verdicts = _verdicts(index, own.run, relative, nearest)
        misses = _misses(verdicts)
        if len(misses) > len(_misses(own.verdicts)):
            names[misses].append(gpu.name)
            verdicts_by_misses.setdefault(misses, verdicts)
    return [Coverage(own.run, verdicts_by_misses[key], names[key]) for key in names]


def _misses(verdicts: Sequence[Verdict]) -> tuple[str, ...]:
    """Name the programs that a device can run, and must still compile."""
    return tuple(one.kernel for one in verdicts if one.reason and not one.cannot_run)


def _verdicts(
    index: AnyIndex, run: Observation, profile: Profile | None, nearest: Nearest
) -> list[Verdict]:
    """Return the verdicts for all programs of a run, with the slowest first."""
    verdicts: list[Verdict] = []
    for seen in run.programs:
        verdicts += verdicts_for(seen, profile, index, nearest)
    return sorted(verdicts, key=lambda verdict: verdict.seconds, reverse=True)
