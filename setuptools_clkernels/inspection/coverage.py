"""Works out which of the programs that a command built an index serves, and what that saves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..compilers import COMPILERS
from ..config.targets import Target, fitting_targets
from ..project.programs import label
from ..project.recordings import LOCAL, MAIN, Recording
from ..recorder.observation import Observation
from ..recorder.profiles import Profile, load_profiles, vendors
from ..recorder.seen import Seen
from ..runtime.cache import code_cache
from ..runtime.choose import Match, Request, Text, candidates, matches
from ..runtime.device import hardware_misfit, misfit
from ..runtime.late import obstacle
from ..runtime.options import Options
from ..runtime.source import has_same_headers
from ..runtime.store import Artifact, Index, Launch
from .nearest import Nearest, Remedy, describe_options

WHAT_IS_TIMED = (
    "Times are of a first start on this machine's driver, and of pyopencl's builds alone: "
    "what the command compiles in another way is neither seen nor saved."
)
_LEAST_COMPILE_SECONDS = 0.005  # a shorter wait before a launch was for something else


class Verdict(NamedTuple):
    """Some time that the command spent compiling: for a program, or for its launch shapes."""

    kernel: str
    seconds: float
    reason: str  # why those seconds are not saved; empty if they are
    is_prebuilt: bool = False


class Coverage(NamedTuple):
    run: Observation
    verdicts: list[Verdict]  # the dearest first

    @property
    def name(self) -> str:
        return self.run.profile.name if self.run.profile else LOCAL

    @property
    def prebuilt(self) -> int:
        return sum(verdict.is_prebuilt for verdict in self.verdicts)

    @property
    def seconds(self) -> float:
        return sum(verdict.seconds for verdict in self.verdicts)

    @property
    def saved_seconds(self) -> float:
        return sum(verdict.seconds for verdict in self.verdicts if not verdict.reason)

    @property
    def percentages(self) -> tuple[float, float]:
        """Give the share of the programs that is prebuilt, and that of the building time."""
        of_programs = self.prebuilt / (len(self.run.programs) or 1)
        of_seconds = self.saved_seconds / self.seconds if self.seconds else of_programs
        return 100 * of_programs, 100 * of_seconds

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.prebuilt} of {len(self.run.programs)} programs prebuilt "
            f"({int(self.percentages[0])}%), which saves {self.saved_seconds:.2f} s of the "
            f"command's {self.run.seconds:.2f} s; pyopencl spent {self.seconds:.2f} s building"
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.run.status,
            "programs": len(self.run.programs),
            "prebuilt": self.prebuilt,
            "command_seconds": self.run.seconds,
            "seconds": self.seconds,
            "prebuilt_seconds": self.saved_seconds,
            "misses": [
                {
                    "kernel": verdict.kernel,
                    "reason": verdict.reason,
                    "seconds": verdict.seconds,
                }
                for verdict in self.verdicts
                if not verdict.is_prebuilt
            ],
        }


def profiles_for(index: Index, listed: str | None) -> Sequence[Profile | None]:
    """Load the profiles `listed`. A vendor stands for those that `index` aims at, if any."""
    if listed is None:
        return [None]  # the local devices
    artifacts = {artifact.target: artifact for artifact in _artifacts(index)}.values()

    def is_aimed_at(profile: Profile) -> bool:
        return any(
            artifact.target in profile.fits or not hardware_misfit(artifact, profile.device)
            for artifact in artifacts
            if artifact.vendor == profile.device.driver
        )

    chosen = load_profiles(listed)
    for name in set(map(str.strip, listed.split(","))) & set(vendors()):
        members = load_profiles(name)
        if aimed_at := list(filter(is_aimed_at, members)):
            chosen = [p for p in chosen if p in aimed_at or p not in members]
    return chosen


def vendors_to_pose_as(index: Index, run: Observation) -> list[str]:
    """List the vendors that `index` has code for, if it has none for the devices of `run`."""
    native = [a for a in _artifacts(index) if a.format != "spirv"]
    devices = {device for seen in run.programs for device in seen.devices}
    if any(not hardware_misfit(a, device) for a in native for device in devices):
        return []
    return sorted({artifact.vendor for artifact in native} & set(vendors()))


def _artifacts(index: Index) -> Iterator[Artifact]:
    return (artifact for record in index.programs() for artifact in record.artifacts)


def coverage(index: Index, run: Observation) -> Coverage:
    """Choose for each program as the loader does, short of handing the code to a driver."""
    nearest = Nearest(index)
    verdicts = [v for seen in run.programs for v in _Judge(nearest, run, seen).verdicts()]
    return Coverage(run, sorted(verdicts, key=lambda verdict: -verdict.seconds))


class _MissError(Exception):
    """Nothing prebuilt serves a program. The message says why, and what would mend that."""


class _Judge:
    """Decides whether prebuilt code serves one program, and says why not."""

    def __init__(self, nearest: Nearest, run: Observation, seen: Seen) -> None:
        self.nearest, self.index, self.seen = nearest, nearest.index, seen
        self.devices = [run.profile.device] if run.profile else seen.devices
        self.cache = None if run.profile else code_cache()
        self.posing = f" --as {run.profile.name}" if run.profile else ""
        self.targets = [t for t in fitting_targets(self.devices[0]) if t.vendor != "host"]
        self.native_targets = [t for t in self.targets if t != "spirv"] or [Target("host")]

    def verdicts(self) -> Iterator[Verdict]:
        seen = self.seen
        seconds = seen.seconds + sum(seen.launch_seconds.values())
        try:
            request, matching = self._look_up()
            if not (fitting := candidates(self.index, request).fitting):
                raise _MissError(
                    self._why_no_code(matching, self.native_targets + self.targets)
                )
        except _MissError as miss:
            yield Verdict(seen.name, seconds, str(miss))
            return
        if fitting[0].format == "spirv":
            lack = self._why_no_code(matching, self.native_targets)
            reason = f"it has only SPIR-V, which saves next to no time: {lack}"
            yield Verdict(seen.name, seconds, reason, is_prebuilt=True)
            return
        lacking = _shapes_not_built_in(seen, matching[0].record.launches)
        unsaved = sum(seen.launch_seconds[launch] for launch in lacking)
        yield Verdict(seen.name, seconds - unsaved, "", is_prebuilt=True)
        if lacking:
            kernel, global_size, local_size, _ = lacking[0]
            yield Verdict(
                seen.name,
                unsaved,
                f"{len(lacking)} launch shapes are not built in, such as that of {kernel} over "
                f"{global_size} in groups of {local_size or 'any size'}; record those sizes",
            )

    def _look_up(self) -> tuple[Request, list[Match]]:
        """Return the loader's request, and what it finds. Raises _MissError if that is nothing."""
        if self.seen.declared and self.seen.declared[0] in self.index.kernels:
            return self._look_up_name(*self.seen.declared)
        if self.seen.recording:
            return self._look_up_text(self.seen.recording)
        raise _MissError(f"it cannot be prebuilt: {self.seen.skipped}")

    def _look_up_text(self, recording: Recording) -> tuple[Request, list[Match]]:
        def has_the_headers(match: Match) -> bool:
            if not match.record.searches_by_key:  # version 1 of the index has none
                return match.record.key == recording.program("").key
            return has_same_headers(match.searches, recording.find)

        text = Text(recording.files[MAIN], recording.find)
        request = Request(text, recording.options, self.devices, cache=self.cache)
        if matching := list(filter(has_the_headers, matches(self.index, request))):
            return request, matching
        remedy = (
            f"record it with `clkernels record{self.posing}`, or yield it from `generators`"
        )
        if self.index.fields.get("made_from") is not None:
            remedy = "make the pack again, with a command that builds it"
        elif self.seen.declared:
            remedy = "list it in [tool.clkernels.kernels]"
        raise _MissError(self.nearest.explain(recording, self._remedy(remedy)))

    def _look_up_name(self, name: str, options: Options) -> tuple[Request, list[Match]]:
        request = Request(
            self.index.declaration(name), options, self.devices, cache=self.cache
        )
        if matching := list(matches(self.index, request)):
            return request, matching
        remedy = self._remedy("add it to the kernel's `matrix`")
        raise _MissError(
            describe_options(name, self.nearest.variant(name, options), options, remedy)
        )

    def _remedy(self, text: str) -> Remedy:
        return Remedy(text, COMPILERS[self.native_targets[0].vendor].takes_late_defines)

    def _why_no_code(self, matching: Iterable[Match], targets: Sequence[Target]) -> str:
        device, families = self.devices[0], [target.vendor for target in targets]
        for match in matching:
            record = match.record
            for artifact in record.artifacts:
                if artifact.vendor in families and not hardware_misfit(artifact, device):
                    late = obstacle(artifact.requires.late, record.slots, match.slots)
                    if why := misfit(artifact, device) or late:
                        name = label(record.names[0], record.options)
                        return f"it is prebuilt as {name}, but {artifact.target}: {why}"
            # The device's own target comes first.
            for target in sorted(record.left_out, key=lambda name: name not in targets):
                if Target(target).vendor in families:
                    return f"the build left out {target}: {record.left_out[target]}"
        recorded = f", and record it with{self.posing}" if self.posing else ""
        return f"it has no code for this device: build it for {targets[0]}{recorded}"


def _shapes_not_built_in(seen: Seen, recorded: Sequence[Launch]) -> list[Launch]:
    """List the launches for which PoCL would still compile, in spite of a prebuilt binary."""
    from ..runtime.child import SMALL_GRID, worth_building  # this imports pyopencl

    def shape(launch: Launch) -> object:
        if not launch.local_size:
            return launch  # PoCL picks one by the global size
        is_small = max(launch.global_size, default=0) < SMALL_GRID
        return launch.kernel, (*launch.local_size, 1, 1)[:3], launch.has_offset, is_small

    built_in = set(map(shape, worth_building(recorded)))
    declared = {(*launch.local_size, 1, 1)[:3] for launch in recorded if not launch.kernel}
    return [
        launch
        for launch, seconds in seen.launch_seconds.items()
        if seconds > _LEAST_COMPILE_SECONDS
        and shape(launch) not in built_in
        and (launch.has_offset or (*launch.local_size, 1, 1)[:3] not in declared)
    ]
