"""Which of the programs that a command built an index would serve on a device."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..config.targets import Target
from ..project.fitting import fitting_targets
from ..project.programs import label
from ..project.recordings import MAIN, Recording
from ..recorder.observation import Observation
from ..recorder.profiles import Profile, load_profiles, vendors
from ..recorder.seen import Seen
from ..runtime.choose import Match, Request, Text, candidates, matches
from ..runtime.device import hardware_misfit, misfit
from ..runtime.late import obstacle
from ..runtime.options import Options
from ..runtime.source import has_same_headers
from ..runtime.store import Index
from .differences import describe_options
from .nearest import Nearest


class Verdict(NamedTuple):
    kernel: str
    seconds: float
    is_prebuilt: bool
    reason: str  # why its seconds are not saved; empty if they are


class Coverage(NamedTuple):
    verdicts: list[Verdict]  # the dearest first
    status: int  # the command's

    @property
    def prebuilt(self) -> int:
        return sum(verdict.is_prebuilt for verdict in self.verdicts)

    @property
    def seconds(self) -> float:
        return sum(verdict.seconds for verdict in self.verdicts)

    @property
    def prebuilt_seconds(self) -> float:
        return sum(verdict.seconds for verdict in self.verdicts if not verdict.reason)

    @property
    def percentages(self) -> tuple[float, float]:
        """Of the programs, and of the seconds."""
        of_programs = self.prebuilt / len(self.verdicts) if self.verdicts else 0
        of_seconds = self.prebuilt_seconds / self.seconds if self.seconds else of_programs
        return 100 * of_programs, 100 * of_seconds

    def __str__(self) -> str:
        of_programs, of_seconds = map(int, self.percentages)
        return (
            f"{self.prebuilt} of {len(self.verdicts)} programs prebuilt ({of_programs}%), "
            f"{self.prebuilt_seconds:.2f} of {self.seconds:.2f} s saved ({of_seconds}%)"
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "programs": len(self.verdicts),
            "prebuilt": self.prebuilt,
            "seconds": self.seconds,
            "prebuilt_seconds": self.prebuilt_seconds,
            "misses": [
                {"kernel": v.kernel, "reason": v.reason, "seconds": v.seconds}
                for v in self.verdicts
                if not v.is_prebuilt
            ],
        }


def profiles_for(index: Index, listed: str | None) -> list[Profile]:
    """Those `listed`, or else those of each vendor that `index` has code for.

    A vendor's name stands for the profiles that the package has targets for, if any.
    """
    records = list(index.programs())
    artifacts = {a.target: a for record in records for a in record.artifacts}.values()
    if listed is None:
        present = {artifact.vendor for artifact in artifacts}
        listed = ",".join([name for name in vendors() if name in present] or vendors())

    def is_aimed_at(profile: Profile) -> bool:
        own = [a for a in artifacts if a.vendor == profile.device.driver]
        return any(
            a.target in profile.fits or not hardware_misfit(a, profile.device) for a in own
        )

    chosen = load_profiles(listed)
    for name in set(map(str.strip, listed.split(","))) & set(vendors()):
        members = load_profiles(name)
        if aimed_at := list(filter(is_aimed_at, members)):
            chosen = [p for p in chosen if p in aimed_at or p not in members]
    return chosen


def coverage(index: Index, run: Observation, profile: Profile) -> Coverage:
    """It chooses as the loader does, short of handing the code to a driver."""
    judge = _Judge(index, profile)
    verdicts = [
        Verdict(seen.kernel, seen.seconds, *judge.judge(seen)) for seen in run.programs
    ]
    return Coverage(sorted(verdicts, key=lambda verdict: -verdict.seconds), run.status)


class _Judge:
    """Its methods give whether a program is prebuilt, and why its time is not saved."""

    def __init__(self, index: Index, profile: Profile) -> None:
        self.index, self.profile = index, profile
        self.nearest = Nearest(index)
        self.targets = [t for t in fitting_targets(profile.device) if t.vendor != "host"]

    def judge(self, seen: Seen) -> tuple[bool, str]:
        if seen.recording:
            return self._of_text(seen.recording)
        if seen.declared:
            return self._of_declared(seen.kernel, seen.declared[1])
        return False, f"it cannot be prebuilt: {seen.skipped}"

    def _of_text(self, recording: Recording) -> tuple[bool, str]:
        def has_the_headers(match: Match) -> bool:
            if not match.record.searches_by_key:  # version 1 of the index has none
                return match.record.key == recording.program("").key
            return has_same_headers(match.searches, recording.find)

        text = Text(recording.files[MAIN], recording.find)
        request = Request(text, recording.options, [self.profile.device])
        if matching := list(filter(has_the_headers, matches(self.index, request))):
            return self._of_matches(request, matching)
        remedy = f"record it with `clkernels record --as {self.profile.name}`"
        return False, self.nearest.explain(
            recording, f"{remedy}, or yield it from `generators`"
        )

    def _of_declared(self, name: str, options: Options) -> tuple[bool, str]:
        if name not in self.index.kernels:
            return (
                False,
                "the package does not declare it; list it in [tool.clkernels.kernels]",
            )
        request = Request(self.index.declaration(name), options, [self.profile.device])
        if matching := list(matches(self.index, request)):
            return self._of_matches(request, matching)
        remedy = "add it to the kernel's `matrix`"
        return False, describe_options(
            name, self.nearest.variant(name, options), options, remedy
        )

    def _of_matches(self, request: Request, matching: Sequence[Match]) -> tuple[bool, str]:
        fitting = candidates(self.index, request).fitting
        if not fitting:
            return False, self._why_no_code(matching, self.targets)
        if fitting[0].format != "spirv":
            return True, ""
        lack = self._why_no_code(matching, [t for t in self.targets if t != "spirv"])
        return True, f"it has only SPIR-V, which saves next to no time: {lack}"

    def _why_no_code(self, matching: Iterable[Match], targets: Sequence[Target]) -> str:
        device, reasons = self.profile.device, []
        families = [target.vendor for target in targets]
        for match in matching:
            name = label(match.record.names[0], match.record.options)
            for artifact in match.record.artifacts:
                if artifact.vendor in families and not hardware_misfit(artifact, device):
                    why = misfit(artifact, device) or obstacle(
                        artifact.requires.late, match.record.slots, match.slots
                    )
                    if why:
                        reasons.append(
                            f"it is prebuilt as {name}, but {artifact.target}: {why}"
                        )
            # The device's own target first.
            for target, why in sorted(
                match.record.left_out.items(), key=lambda own: own[0] not in targets
            ):
                if Target(target).vendor in families:
                    reasons.append(f"the build left out {target}: {why}")
        return next(iter(reasons), None) or (
            f"it is in the package, with no code for this device: build it for "
            f"{' or '.join(targets) or 'host'}, and record it with --as {self.profile.name}"
        )
