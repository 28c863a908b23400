"""Reads the distinct programs out of the log of a recorded command."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..project.names import distinct_names, kernel_names
from ..project.recordings import ANY_TARGET, LOCAL, Recording
from ..runtime.device import Device
from ..runtime.errors import SourceError
from ..runtime.options import Options
from ..runtime.store import Launch
from .profiles import Profile


@dataclass(frozen=True)
class Seen:
    """One distinct program that a command built or loaded."""

    kernels: Sequence[str]
    was_prebuilt: bool
    seconds: float  # of all its builds
    devices: Sequence[Device] = ()  # those of its context, if it was built from a text
    launch_seconds: Mapping[Launch, float] = field(default_factory=dict)  # spent compiling
    declared: tuple[str, Options] | None = None  # what `load_kernel` was asked for
    recording: Recording | None = None
    skipped: str | None = None  # why it cannot be recorded
    is_emptied: bool = False  # the command got kernels that do nothing in its place
    ptx: str = ""  # what NVIDIA's driver made of it, in a run for a pack
    name: str = ""  # one of its kernels, that few other programs have


def programs_of(
    events: Iterable[dict[str, Any]],
    profile: Profile | None,
    folders: Collection[str],
    *,
    keeps_paths: bool,
) -> list[Seen]:
    """Return the programs in a log, sorted by name.

    `folders` are the run's own, which no recording may name. With `keeps_paths`, a program
    that needs a path of this machine is recorded too, as a pack is deployed with the same.
    """
    by_key: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in events:
        if "key" in event:
            by_key[event["key"]].append(event)
    # Texts that differ only in where they and their headers lie are one program.
    programs: dict[str, Seen] = {}
    for key, its_events in by_key.items():
        if seen := _program(its_events, profile, folders, keeps_paths):
            key = f"{seen.recording.key} {seen.declared}" if seen.recording else key
            programs[key] = _joined(programs[key], seen) if key in programs else seen
    names = distinct_names([seen.kernels for seen in programs.values()])
    named = (
        replace(s, name=name) for s, name in zip(programs.values(), names, strict=True)
    )
    return sorted(named, key=lambda seen: seen.name)


def private_folders(more: Iterable[str] = ()) -> set[str]:
    """List the folders that tell of this machine, as they would stand in a text."""
    folders = [Path.cwd(), Path.home(), Path(tempfile.gettempdir()), *map(Path, more)]
    return {
        start
        for folder in folders
        if folder.name
        for start in (f"{folder}{os.sep}", f"{folder.as_posix()}/")
    }


def _program(
    events: list[dict[str, Any]],
    profile: Profile | None,
    folders: Collection[str],
    keeps_paths: bool,
) -> Seen | None:
    facts = {name: value for event in events for name, value in event.items()}
    if "declared" not in facts:
        return None  # its first event was lost
    launch_seconds: dict[Launch, float] = defaultdict(float)
    for event in events:
        if "launch" in event:
            launch_seconds[Launch.from_json(event["launch"])] += event.get("wait", 0)
    seen = Seen(
        kernels=facts.get("kernels", ()),
        was_prebuilt=any(event.get("prebuilt") for event in events),
        seconds=sum(event.get("seconds", 0) for event in events),
        devices=list(map(Device.from_json, facts.get("devices", ()))),
        launch_seconds=launch_seconds,
        is_emptied="is_emptied" in facts,
        ptx=facts.get("ptx", ""),
    )
    if "skipped" in facts:
        kernels = kernel_names(facts["text"], Options(), seen.kernels)
        seen = replace(seen, kernels=kernels, skipped=facts["skipped"])
    elif "texts" in facts:
        recording = Recording(
            Options.of(*facts["options"]),
            facts["texts"],
            facts["includes"],
            frozenset(launch_seconds),
            {profile.stored_name: profile.fits} if profile else {LOCAL: [ANY_TARGET]},
        )
        kernels = kernel_names(recording.expansion.text, recording.options, seen.kernels)
        seen = replace(seen, kernels=kernels, recording=recording)
        private = private_folders([*folders, *facts["folders"]])
        try:
            seen = replace(seen, recording=recording.without_folders(private))
        except SourceError as error:
            if not keeps_paths:
                seen = replace(seen, recording=None, skipped=str(error))
    if facts["declared"]:
        name, options = facts["declared"]
        seen = replace(seen, kernels=[name], declared=(name, Options.of(*options)))
    return seen


def _joined(one: Seen, other: Seen) -> Seen:
    assert one.recording
    assert other.recording
    both = one.launch_seconds, other.launch_seconds
    return replace(
        one,
        was_prebuilt=one.was_prebuilt or other.was_prebuilt,
        seconds=one.seconds + other.seconds,
        launch_seconds={s: sum(t.get(s, 0) for t in both) for s in {*both[0], *both[1]}},
        recording=one.recording.joined(other.recording),
    )
