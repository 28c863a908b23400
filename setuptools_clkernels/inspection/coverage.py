"""Works out which programs of a command are prebuilt, and how much time that saves."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..build.other_releases import AnyIndex
from ..project.recordings import LOCAL
from ..recorder.observation import Observation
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

    @property
    def name(self) -> str:
        """The name of the run's profile, or `local` for a run on this machine's devices."""
        return self.run.profile.name if self.run.profile else LOCAL

    @property
    def prebuilt(self) -> int:
        """The number of the command's programs that have prebuilt code."""
        return sum(verdict.is_prebuilt for verdict in self.verdicts)

    @property
    def seconds(self) -> float:
        """The total time that the command spent compiling."""
        return sum(verdict.seconds for verdict in self.verdicts)

    @property
    def saved_seconds(self) -> float:
        """The compile time that the prebuilt code saves."""
        return sum(verdict.seconds for verdict in self.verdicts if not verdict.reason)

    @property
    def percent_of_programs(self) -> float:
        """The percentage of the command's programs that have prebuilt code."""
        count = max(len(self.run.programs), 1)
        return 100 * (self.prebuilt / count)

    @property
    def percent_of_seconds(self) -> float:
        """The percentage of the compile time that the prebuilt code saves."""
        if not self.seconds:
            return self.percent_of_programs
        return 100 * (self.saved_seconds / self.seconds)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.prebuilt} of {len(self.run.programs)} programs prebuilt "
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
            "programs": len(self.run.programs),
            "prebuilt": self.prebuilt,
            "command_seconds": self.run.seconds,
            "seconds": self.seconds,
            "prebuilt_seconds": self.saved_seconds,
            "misses": misses,
        }


def coverage(index: AnyIndex, run: Observation) -> Coverage:
    """Look up each program of a run in `index` as the loader would, without loading any code."""
    nearest = Nearest(index)
    verdicts: list[Verdict] = []
    for seen in run.programs:
        verdicts += verdicts_for(seen, run.profile, index, nearest)
    verdicts.sort(key=lambda verdict: verdict.seconds, reverse=True)
    return Coverage(run, verdicts)
