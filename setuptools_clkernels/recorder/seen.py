"""Turns the log of a recorded command into a list of the distinct programs that it built."""

from __future__ import annotations

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from ..project.names import distinct_names, kernel_names
from ..project.paths import without_paths
from ..project.programs import ANY_TARGET
from ..project.recordings import LOCAL, Recording
from ..runtime.device import Device
from ..runtime.errors import SourceError
from ..runtime.options import Options
from ..runtime.store import Launch
from . import events
from .events import Event
from .profiles import Profile

_Event = TypeVar("_Event", bound=Event)


class KernelRequest(NamedTuple):
    """The name and the options with which the command called `load_kernel`."""

    name: str
    options: Options


@dataclass(frozen=True)
class Seen:
    """One distinct program that a command built or loaded."""

    kernels: Sequence[str]
    was_prebuilt: bool
    seconds: float = 0  # the total time of all its builds
    # The devices of its context, if it was built from a text.
    devices: Sequence[Device] = ()
    # For each launch, the time that the driver took to compile for the launch's sizes.
    launch_seconds: Mapping[Launch, float] = field(default_factory=dict)
    declared: KernelRequest | None = None  # set if the program was requested by name
    recording: Recording | None = None
    problem: str | None = None  # why the program cannot be recorded
    is_emptied: bool = False  # whether the command got kernels that do nothing instead
    ptx: str = ""  # the output of NVIDIA's driver, in a run for a pack
    name: str = ""  # one of its kernels, chosen so that few other programs share the name


def programs_of(
    log: Iterable[Event], profile: Profile | None, run_folder: Path, *, keeps_paths: bool
) -> list[Seen]:
    """Return the programs in a log, sorted by name.

    A program whose code contains a path of this machine gets no recording. A caller that
    stores nothing can set `keeps_paths` to get the recording anyway.
    """
    programs: dict[str, Seen] = {}
    for key, program_events in _group_by_program(log).items():
        seen = _summarize(program_events, profile, run_folder, keeps_paths)
        if seen is None:
            continue
        if seen.recording:
            # Texts that differ only in the location of their files are one program.
            key = f"{seen.recording.key} {seen.declared}"
        if key in programs:
            seen = _joined(programs[key], seen)
        programs[key] = seen
    return _named_and_sorted(list(programs.values()))


def of_type(event_type: type[_Event], log: Iterable[Event]) -> list[_Event]:
    """Return the events of one type, in the order of the log."""
    return [event for event in log if isinstance(event, event_type)]


def private_folders(more: Iterable[str | Path] = ()) -> list[Path]:
    """Return the folders whose paths would tell other people about this machine."""
    folders = [Path.cwd(), Path.home(), Path(tempfile.gettempdir())]
    return folders + [Path(folder) for folder in more]


def _group_by_program(log: Iterable[Event]) -> dict[str, list[Event]]:
    events_by_key: dict[str, list[Event]] = defaultdict(list)
    for event in log:
        if isinstance(event, events.PROGRAM_EVENTS):
            events_by_key[event.key].append(event)
    return events_by_key


def _named_and_sorted(programs: Sequence[Seen]) -> list[Seen]:
    names = distinct_names([seen.kernels for seen in programs])
    named = [replace(seen, name=name) for seen, name in zip(programs, names, strict=True)]
    return sorted(named, key=lambda seen: seen.name)


def _summarize(
    log: Sequence[Event], profile: Profile | None, run_folder: Path, keeps_paths: bool
) -> Seen | None:
    """Combine the events of one program. Return None if its first event was lost."""
    loads = of_type(events.LoadedByName, log)
    if loads:
        return _as_declared(Seen(kernels=(), was_prebuilt=True), loads[0].declared)
    starts = of_type(events.BuildStarted, log)
    if not starts:
        return None

    first = starts[0]
    seen = _summarize_builds(first, log)
    if first.source is None:
        kernels = kernel_names(first.text, Options(), seen.kernels)
        seen = replace(seen, kernels=kernels, problem=first.problem)
    else:
        profiles = _targets_by_profile(profile)
        was_always_refused = len(of_type(events.BuildRefused, log)) == len(starts)
        recording = Recording(
            options=Options.of(*first.source.options),
            files=first.source.files,
            includes=first.source.includes,
            launches=frozenset(seen.launch_seconds),
            profiles=profiles,
            is_source_only=bool(of_type(events.ArgumentsInspected, log)),
            refused_by=frozenset(profiles if was_always_refused else ()),
        )
        private = private_folders([run_folder])
        for start in starts:
            private += [Path(folder) for folder in start.private_folders]
        seen = _with_recording(seen, recording, private, keeps_paths)
    if first.declared:
        seen = _as_declared(seen, first.declared)
    return seen


def _summarize_builds(start: events.BuildStarted, log: Sequence[Event]) -> Seen:
    """Add up the builds and launches of one program. The result has no recording yet."""
    ends = of_type(events.BuildEnded, log)
    ptx_events = of_type(events.PtxMade, log)
    launch_seconds: dict[Launch, float] = defaultdict(float)
    for launched in of_type(events.Launched, log):
        launch_seconds[Launch.from_json(launched.launch)] += launched.compile_seconds
    return Seen(
        kernels=max((end.kernels for end in ends), key=len, default=[]),
        was_prebuilt=any(end.was_prebuilt for end in ends),
        seconds=sum(end.seconds for end in ends),
        devices=[Device.from_json(device) for device in start.devices],
        launch_seconds=launch_seconds,
        is_emptied=bool(of_type(events.KernelsEmptied, log)),
        ptx=ptx_events[0].ptx if ptx_events else "",
    )


def _targets_by_profile(profile: Profile | None) -> dict[str, list[str]]:
    """Return the `profiles` field of a recording that was made under `profile`."""
    if profile:
        return {profile.stored_name: profile.fits}
    return {LOCAL: [ANY_TARGET]}


def _with_recording(
    seen: Seen, recording: Recording, private: Collection[Path], keeps_paths: bool
) -> Seen:
    """Attach the recording without its absolute paths, or else the reason why that fails."""
    kernels = kernel_names(recording.expansion.text, recording.options, seen.kernels)
    try:
        recording = without_paths(recording, private)
    except SourceError as error:
        if not keeps_paths:
            return replace(seen, kernels=kernels, problem=str(error))
    return replace(seen, kernels=kernels, recording=recording)


def _as_declared(seen: Seen, declared: tuple[str, Options]) -> Seen:
    """Mark a program as requested by name. `declared` is the field of an event."""
    name, option_fields = declared
    request = KernelRequest(name, Options.of(*option_fields))
    return replace(seen, kernels=[name], declared=request)


def _joined(one: Seen, other: Seen) -> Seen:
    """Merge two programs that have the same recording, and add up their times."""
    assert one.recording
    assert other.recording
    launch_seconds = Counter(one.launch_seconds)
    launch_seconds.update(other.launch_seconds)
    # One of the command's devices may have built a program that another refused.
    refused_by = one.recording.refused_by & other.recording.refused_by
    return replace(
        one,
        was_prebuilt=one.was_prebuilt or other.was_prebuilt,
        seconds=one.seconds + other.seconds,
        launch_seconds=launch_seconds,
        recording=replace(one.recording.joined(other.recording), refused_by=refused_by),
    )
