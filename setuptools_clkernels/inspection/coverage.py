"""Works out which of the programs that a command built an index serves, and what that saves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..build.other_releases import AnyIndex
from ..compilers import COMPILERS
from ..config.targets import Target, fitting_targets
from ..project.programs import label
from ..project.recordings import LOCAL, MAIN
from ..recorder.observation import Observation
from ..recorder.profiles import Profile, load_profiles, vendors
from ..recorder.seen import Seen
from ..runtime import names
from ..runtime.find import Found, Text, find
from ..runtime.fit import hardware_mismatch
from ..runtime.options import Options
from ..runtime.store import Artifact, Index, Launch
from .nearest import Nearest, Remedy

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
    verdicts: list[Verdict]  # the slowest first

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
            artifact.target in profile.fits
            or not hardware_mismatch(artifact, profile.device)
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
    if any(not hardware_mismatch(a, device) for a in native for device in devices):
        return []
    return sorted({artifact.vendor for artifact in native} & set(vendors()))


def _artifacts(index: Index) -> Iterator[Artifact]:
    return (artifact for record in index.programs() for artifact in record.artifacts)


def coverage(index: AnyIndex, run: Observation) -> Coverage:
    """Look up each program of a run as the loader would, without loading any code."""
    nearest = Nearest(index)
    verdicts: list[Verdict] = []
    for seen in run.programs:
        verdicts += _Judge(index, nearest, run.profile, seen).verdicts()
    return Coverage(run, sorted(verdicts, key=lambda verdict: -verdict.seconds))


class _Request(NamedTuple):
    """A program as the command asked for it."""

    text: Text
    options: Options
    whole_text: str  # with its headers written in
    main_text: str  # without them
    remedy: str  # how the author would add it to the package


class _Judge:
    """Decides whether prebuilt code serves one program, and says why not."""

    def __init__(
        self, index: AnyIndex, nearest: Nearest, profile: Profile | None, seen: Seen
    ) -> None:
        self.index = index
        self.nearest = nearest
        self.seen = seen
        self.devices = [profile.device] if profile else seen.devices
        self.posing = f" --as {profile.name}" if profile else ""
        fitting = fitting_targets(self.devices[0])
        of_vendor = [target for target in fitting if target.vendor not in ("host", "spirv")]
        self.target = of_vendor[0] if of_vendor else Target("host")  # for native code
        self.takes_late_defines = COMPILERS[self.target.vendor].takes_late_defines

    def verdicts(self) -> Iterator[Verdict]:
        seen = self.seen
        seconds = seen.seconds + sum(seen.launch_seconds.values())
        if (request := self._request()) is None:
            yield Verdict(seen.name, seconds, f"it cannot be prebuilt: {seen.problem}")
            return
        found = find(self.index, request.text, request.options, self.devices)
        if not found.candidates:
            yield Verdict(seen.name, seconds, self._why_no_native_code(request, found))
            return
        if found.origin.format == "spirv":
            cause = self._why_no_native_code(request, found)
            reason = f"it has only SPIR-V, which the driver must still compile: {cause}"
            yield Verdict(seen.name, seconds, reason, is_prebuilt=True)
            return
        assert found.program
        lacking = _shapes_not_built_in(seen, self.index.launches(found.program))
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

    def _request(self) -> _Request | None:
        """Work out what the loader would look for. Returns None if it could not look."""
        index = self.index
        recording = self.seen.recording
        if self.seen.declared and self.seen.declared[0] in index.declarations:
            name, options = self.seen.declared
            if recording:  # its options include those that pyopencl added
                options = options.overridden_by(recording.options)
            kernel = names.resolve(index, name, options)
            remedy = "add it to the kernel's `matrix`"
            return _Request(kernel.text, kernel.options, kernel.read(), "", remedy)
        if recording is None:
            return None
        main_text = recording.files[MAIN]
        whole_text = recording.expansion.text
        if index.is_converted:
            text = Text.of(index, whole_text, None)
        else:
            text = Text.of(index, main_text, recording.find)
        return _Request(text, recording.options, whole_text, main_text, self._how_to_add())

    def _how_to_add(self) -> str:
        if self.index.fields.get("made_from") is not None:
            return "make the pack again, with a command that builds it"
        if self.seen.declared:
            return "list it in [tool.clkernels.kernels]"
        return (
            f"record it with `clkernels record{self.posing}`, or yield it from `generators`"
        )

    def _why_no_native_code(self, request: _Request, found: Found) -> str:
        """Pick the reason that matters most on this device, and add what to do about it."""
        program = found.program
        has_other_values = program and list(program.slots) != list(found.slots)
        if program is None or (has_other_values and not self.takes_late_defines):
            remedy = Remedy(request.remedy, self.takes_late_defines)
            return self.nearest.explain(
                request.whole_text, request.main_text, request.options, remedy
            )
        for_this_device = {
            artifact.target
            for artifact in program.artifacts
            if artifact.format != "spirv"
            and not hardware_mismatch(artifact, self.devices[0])
        }
        for target, reason in found.passed_over:
            is_forbidden = reason.startswith("CLKERNELS_FORMATS")
            if is_forbidden or target.partition(" on ")[0] in for_this_device:
                name = label(program.names[0], program.options)
                return f"it is prebuilt as {name}, but {target}: {reason}"
        # The device's own target comes before the others of its vendor.
        for target in sorted(program.left_out, key=lambda name: name != self.target):
            if Target(target).vendor == self.target.vendor:
                return f"the build left out {target}: {program.left_out[target]}"
        recorded = f", and record it with{self.posing}" if self.posing else ""
        return f"it has no code for this device: build it for {self.target}{recorded}"


def _shapes_not_built_in(seen: Seen, recorded: Sequence[Launch]) -> list[Launch]:
    """List the launches for which PoCL would still compile, in spite of a prebuilt binary."""
    from ..runtime.pocl import SMALL_GRID, worth_building  # this imports pyopencl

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
