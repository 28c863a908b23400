"""Decides whether one program of a command has prebuilt code, and explains why if it has not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..build import served
from ..build.gpus import INTEL_IP_VERSIONS, VENDOR_NAMES, is_target_for
from ..build.other_releases import AnyIndex
from ..compilers import COMPILERS
from ..config.targets import Target, fitting_targets
from ..project.programs import label
from ..project.recordings import MAIN
from ..recorder.profiles import Profile
from ..recorder.seen import Seen
from ..runtime import names
from ..runtime.device import Device
from ..runtime.find import Found, Text, find
from ..runtime.fit import hardware_mismatch
from ..runtime.options import Options
from ..runtime.store import Launch, StoredProgram
from .differences import Remedy
from .nearest import Nearest

# If a launch waited less than this, the driver did not compile for it.
_MIN_COMPILE_SECONDS = 0.005


class Verdict(NamedTuple):
    """Says whether prebuilt code saves the time that was spent compiling one program.

    A prebuilt program gets a second verdict if PoCL must still compile for some launches.
    """

    kernel: str
    seconds: float
    reason: str  # why these seconds are not saved; empty if they are saved
    is_prebuilt: bool = False
    cannot_run: bool = False  # the build found that a source build would fail as well


class _Request(NamedTuple):
    """The text and options that the loader would look up, and details to explain a miss."""

    text: Text
    options: Options
    whole_text: str  # with its headers written in
    main_text: str  # without its headers
    remedy: str  # how the author can add the program to the package


def verdicts_for(
    seen: Seen, profile: Profile | None, index: AnyIndex, nearest: Nearest
) -> list[Verdict]:
    """Return the verdicts for one program that a command built while it ran as `profile`."""
    return list(_Judge(seen, profile, index, nearest).verdicts())


class _Judge:
    """Looks up one program in the index, and explains the result."""

    def __init__(
        self, seen: Seen, profile: Profile | None, index: AnyIndex, nearest: Nearest
    ) -> None:
        self.seen = seen
        self.index = index
        self.nearest = nearest
        self.devices = [profile.device] if profile else seen.devices
        self.as_option = f" --as {profile.name}" if profile else ""
        self.target = _native_target(self.devices[0])
        self.takes_late_defines = COMPILERS[self.target.vendor].takes_late_defines

    def verdicts(self) -> Iterator[Verdict]:
        """Yield the verdict for the program, and then any verdict for its launches."""
        seen = self.seen
        seconds = seen.seconds + sum(seen.launch_seconds.values())
        request = self._request()
        if request is None:
            yield Verdict(seen.name, seconds, f"it cannot be prebuilt: {seen.problem}")
            return
        found = find(self.index, request.text, request.options, self.devices)
        if reason := self._why_it_cannot_run(found):
            yield Verdict(seen.name, seconds, reason, cannot_run=True)
            return
        if not found.candidates:
            yield Verdict(seen.name, seconds, self._why_no_native_code(request, found))
            return
        if found.origin.format == "spirv":
            cause = self._why_no_native_code(request, found)
            reason = f"it has only SPIR-V, which the driver must still compile: {cause}"
            yield Verdict(seen.name, seconds, reason, is_prebuilt=True)
            return
        assert found.program
        missing = _launches_not_prebuilt(seen, self.index.launches(found.program))
        unsaved = sum(seen.launch_seconds[launch] for launch in missing)
        yield Verdict(seen.name, seconds - unsaved, "", is_prebuilt=True)
        if missing:
            yield Verdict(seen.name, unsaved, _describe_missing_launches(missing))

    def _request(self) -> _Request | None:
        """Return what the loader would look up, or None if the program cannot be recorded."""
        recording = self.seen.recording
        if self.seen.declared:
            name, options = self.seen.declared
            if name in self.index.declarations:
                return self._request_by_name(name, options)
        if recording is None:
            return None
        main_text = recording.files[MAIN]
        whole_text = recording.expansion.text
        if self.index.is_converted:
            text = Text.of(self.index, whole_text, None)
        else:
            text = Text.of(self.index, main_text, recording.find)
        return _Request(text, recording.options, whole_text, main_text, self._how_to_add())

    def _request_by_name(self, name: str, options: Options) -> _Request:
        """Return what the loader would look up for a call of `load_kernel`."""
        if self.seen.recording:
            # The recording also has the options that pyopencl added.
            options = options.overridden_by(self.seen.recording.options)
        kernel = names.resolve(self.index, name, options)
        return _Request(
            text=kernel.text,
            options=kernel.options,
            whole_text=kernel.read(),
            main_text="",
            remedy="add it to the kernel's `matrix`",
        )

    def _how_to_add(self) -> str:
        """Return advice on how to get this program into the package or the pack."""
        is_pack = self.index.fields.get("made_from") is not None
        if is_pack:
            return "make the pack again, with a command that builds it"
        if self.seen.declared:
            return "list it in [tool.clkernels.kernels]"
        under_profile = f", under{self.as_option}" if self.as_option else ""
        return f"record it with a command that builds it{under_profile}"

    def _why_it_cannot_run(self, found: Found) -> str | None:
        """Return the build's reason if it found that the device refuses this very program."""
        program = found.program
        if program is None or list(program.slots) != list(found.slots):
            return None
        if found.candidates and found.origin.format != "spirv":
            return None
        reasons = self._reasons_left_out(program)
        return _describe_left_out(reasons) if served.cannot_run(reasons.values()) else None

    def _why_no_native_code(self, request: _Request, found: Found) -> str:
        """Return the most important reason why the device gets no native code, and a remedy."""
        program = found.program
        if program is None:
            return self._compare_with_nearest(request)
        has_other_values = list(program.slots) != list(found.slots)
        if has_other_values and not self.takes_late_defines:
            return self._compare_with_nearest(request)
        if reason := self._why_passed_over(program, found):
            return reason
        if reasons := self._reasons_left_out(program):
            return _describe_left_out(reasons)
        reason = f"it has no code for this device: build it for {self.target}"
        if self.as_option:
            reason += f", and record it with{self.as_option}"
        return reason

    def _compare_with_nearest(self, request: _Request) -> str:
        """Say how the program differs from the most similar prebuilt program."""
        remedy = Remedy(request.remedy, self.takes_late_defines)
        return self.nearest.explain(
            request.whole_text, request.main_text, request.options, remedy
        )

    def _why_passed_over(self, program: StoredProgram, found: Found) -> str | None:
        """Say why the loader would not use code that was built for this hardware, if any was."""
        targets_that_fit = set()
        for artifact in program.artifacts:
            if artifact.format != "spirv" and not hardware_mismatch(
                artifact, self.devices[0]
            ):
                targets_that_fit.add(artifact.target)
        for subject, reason in found.passed_over:
            # With several devices, the subject is "TARGET on DEVICE".
            target = subject.partition(" on ")[0]
            if target in targets_that_fit or reason.startswith("CLKERNELS_FORMATS"):
                name = label(program.names[0], program.options)
                return f"it is prebuilt as {name}, but {subject}: {reason}"
        return None

    def _reasons_left_out(self, program: StoredProgram) -> dict[str, str]:
        """Return the build's reasons for leaving out this device's targets, by target."""
        if self.target.vendor in VENDOR_NAMES:
            return served.reasons_left_out(program.left_out, self.devices[0])
        own_driver = f"host:{self.devices[0].driver}-"
        return {
            target: reason
            for target, reason in program.left_out.items()
            if target == "host" or target.startswith(own_driver)
        }


def _describe_left_out(reasons: Mapping[str, str]) -> str:
    target = max(reasons)  # by name, sm_89 comes after sm_86 and ptx, which also fit
    return f"the build left out {target}: {reasons[target]}"


def _native_target(device: Device) -> Target:
    """Return the target that gives native code for a device: its vendor's, or else `host`."""
    # An Intel GPU reports a number, from which only our list leads to the target's name.
    for name, ip_version in INTEL_IP_VERSIONS.items():
        if device.ip_version == ip_version and is_target_for(Target("intel"), device):
            return Target("intel").at(name)
    for target in fitting_targets(device):
        if target.vendor not in ("host", "spirv"):
            return target
    return Target("host")


def _launches_not_prebuilt(seen: Seen, recorded: Sequence[Launch]) -> list[Launch]:
    """List the program's launches for which PoCL must compile, even with the prebuilt binary."""
    # Imported here, because this module imports pyopencl.
    from ..runtime.pocl import SMALL_GRID, worth_building

    def shape(launch: Launch) -> object:
        """Return a key that is equal for launches that use the same code in PoCL."""
        if not launch.local_size:
            return launch  # PoCL chooses the local size from the global size
        is_small = max(launch.global_size, default=0) < SMALL_GRID
        return launch.kernel, _local_size_3d(launch), launch.has_offset, is_small

    prebuilt_shapes = {shape(launch) for launch in worth_building(recorded)}
    # A launch without a kernel name comes from `local-sizes`, and applies to every kernel.
    declared_sizes = {_local_size_3d(launch) for launch in recorded if not launch.kernel}
    missing = []
    for launch, seconds in seen.launch_seconds.items():
        is_declared = not launch.has_offset and _local_size_3d(launch) in declared_sizes
        is_prebuilt = is_declared or shape(launch) in prebuilt_shapes
        if seconds > _MIN_COMPILE_SECONDS and not is_prebuilt:
            missing.append(launch)
    return missing


def _local_size_3d(launch: Launch) -> tuple[int, ...]:
    """Return a launch's local size, padded with ones to three dimensions."""
    return (*launch.local_size, 1, 1)[:3]


def _describe_missing_launches(missing: Sequence[Launch]) -> str:
    example = missing[0]
    return (
        f"{len(missing)} launch shapes are not built in, such as {example.kernel} over "
        f"{example.global_size} in groups of {example.local_size or 'any size'}; "
        "record a run that uses those sizes"
    )
