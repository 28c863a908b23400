"""Turns the log of a recorded command into a list of the distinct programs that it built."""

from __future__ import annotations

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ..project.names import distinct_names, kernel_names
from ..project.paths import without_paths
from ..project.recordings import ANY_TARGET, LOCAL, Recording
from ..runtime.device import Device
from ..runtime.errors import SourceError
from ..runtime.options import Options
from ..runtime.store import Launch
from . import events
from .events import Event
from .profiles import Profile

_Event = TypeVar("_Event", bound=Event)


@dataclass(frozen=True)
class Seen:
    """One distinct program that a command built or loaded."""

    kernels: Sequence[str]
    was_prebuilt: bool
    seconds: float = 0  # of all its builds
    devices: Sequence[Device] = ()  # those of its context, if it was built from a text
    launch_seconds: Mapping[Launch, float] = field(default_factory=dict)  # spent compiling
    declared: tuple[str, Options] | None = None  # what `load_kernel` was asked for
    recording: Recording | None = None
    problem: str | None = None  # why it cannot be recorded
    is_emptied: bool = False  # the command got kernels that do nothing in its place
    ptx: str = ""  # what NVIDIA's driver made of it, in a run for a pack
    name: str = ""  # one of its kernels, chosen so that few other programs have it


def programs_of(
    log: Iterable[Event], profile: Profile | None, run_folder: Path, *, keeps_paths: bool
) -> list[Seen]:
    """Return the programs in a log, sorted by name.

    A program that needs a path of this machine gets no recording, unless `keeps_paths` is
    set. That is for a caller that stores nothing.
    """
    by_key: dict[str, list[Event]] = defaultdict(list)
    for event in log:
        if key := getattr(event, "key", None):
            by_key[key].append(event)
    programs: dict[str, Seen] = {}
    for key, its_events in by_key.items():
        if not (seen := _program(its_events, profile, run_folder, keeps_paths)):
            continue
        if (
            seen.recording
        ):  # texts that differ only in where their files lie are one program
            key = f"{seen.recording.key} {seen.declared}"
        programs[key] = _joined(programs[key], seen) if key in programs else seen
    names = distinct_names([seen.kernels for seen in programs.values()])
    named = [
        replace(seen, name=name)
        for seen, name in zip(programs.values(), names, strict=True)
    ]
    return sorted(named, key=lambda seen: seen.name)


def of_type(kind: type[_Event], log: Iterable[Event]) -> list[_Event]:
    return [event for event in log if isinstance(event, kind)]


def private_folders(more: Iterable[str | Path] = ()) -> list[Path]:
    """List the folders whose paths would tell others about this machine."""
    return [Path.cwd(), Path.home(), Path(tempfile.gettempdir()), *map(Path, more)]


def _program(
    log: Sequence[Event], profile: Profile | None, run_folder: Path, keeps_paths: bool
) -> Seen | None:
    """Sum up the events of one program. Returns None if its first event was lost."""
    if loads := of_type(events.LoadedByName, log):
        return _as_declared(Seen(kernels=(), was_prebuilt=True), loads[0].declared)
    if not (starts := of_type(events.BuildStarted, log)):
        return None
    start = starts[0]
    ends = of_type(events.BuildEnded, log)
    launch_seconds: dict[Launch, float] = defaultdict(float)
    for launched in of_type(events.Launched, log):
        launch_seconds[Launch.from_json(launched.launch)] += launched.compile_seconds
    seen = Seen(
        kernels=max((end.kernels for end in ends), key=len, default=[]),
        was_prebuilt=any(end.was_prebuilt for end in ends),
        seconds=sum(end.seconds for end in ends),
        devices=list(map(Device.from_json, start.devices)),
        launch_seconds=launch_seconds,
        is_emptied=bool(of_type(events.KernelsEmptied, log)),
        ptx=next((made.ptx for made in of_type(events.PtxMade, log)), ""),
    )
    if start.source is None:
        kernels = kernel_names(start.text, Options(), seen.kernels)
        seen = replace(seen, kernels=kernels, problem=start.problem)
    else:
        recording = Recording(
            options=Options.of(*start.source.options),
            files=start.source.files,
            includes=start.source.includes,
            launches=frozenset(launch_seconds),
            profiles={profile.stored_name: profile.fits}
            if profile
            else {LOCAL: [ANY_TARGET]},
            is_source_only=bool(of_type(events.ArgumentsInspected, log)),
        )
        folders = [folder for start in starts for folder in start.private_folders]
        private = private_folders([run_folder, *folders])
        seen = _with_recording(seen, recording, private, keeps_paths)
    return _as_declared(seen, start.declared) if start.declared else seen


def _with_recording(
    seen: Seen, recording: Recording, private: Collection[Path], keeps_paths: bool
) -> Seen:
    kernels = kernel_names(recording.expansion.text, recording.options, seen.kernels)
    try:
        recording = without_paths(recording, private)
    except SourceError as error:
        if not keeps_paths:
            return replace(seen, kernels=kernels, problem=str(error))
    return replace(seen, kernels=kernels, recording=recording)


def _as_declared(seen: Seen, declared: tuple[str, Options]) -> Seen:
    name, options = declared
    return replace(seen, kernels=[name], declared=(name, Options.of(*options)))


def _joined(one: Seen, other: Seen) -> Seen:
    assert one.recording
    assert other.recording
    launch_seconds = Counter(one.launch_seconds)
    launch_seconds.update(other.launch_seconds)
    return replace(
        one,
        was_prebuilt=one.was_prebuilt or other.was_prebuilt,
        seconds=one.seconds + other.seconds,
        launch_seconds=launch_seconds,
        recording=one.recording.joined(other.recording),
    )
