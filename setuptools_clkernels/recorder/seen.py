"""The distinct programs in the log of a recorded command."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..project.programs import kernel_name
from ..project.recording_files import launch_from_json
from ..project.recordings import ANY_TARGET, LOCAL, Recording
from ..runtime.errors import SourceError
from ..runtime.options import Options
from .profiles import Profile


@dataclass(frozen=True)
class Seen:
    """One distinct program. Exactly one of the last three fields is set."""

    kernel: str
    was_prebuilt: bool
    seconds: float  # of all its builds
    recording: Recording | None = None
    declared: tuple[str, Options] | None = None  # by `load_kernel`: the loader, the options
    skipped: str | None = None  # why it cannot be recorded


def programs_of(
    events: Iterable[dict[str, Any]],
    profile: Profile | None,
    folders: Collection[str],
    *,
    for_a_pack: bool,
) -> list[Seen]:
    """`folders` are the run's own, which no recording may name.

    `for_a_pack`: the text of a declared kernel counts too, and so does one with a path
    of this machine in its code, since a pack is deployed with the same paths.
    """
    by_key: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for event in events:
        by_key[event["key"]].append(event)
    # Texts that differ only in where they and their headers lie are one program.
    programs: dict[str, Seen] = {}
    for key, own in by_key.items():
        if seen := _program(own, profile, folders, for_a_pack):
            key = seen.recording.key if seen.recording else key
            programs[key] = _joined(programs[key], seen) if key in programs else seen
    return sorted(programs.values(), key=lambda seen: seen.kernel)


def private_folders(more: Iterable[str] = ()) -> set[str]:
    """The folders that tell of this machine, as they would stand in a text."""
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
    for_a_pack: bool,
) -> Seen | None:
    facts = {name: value for event in events for name, value in event.items()}
    was_prebuilt = any(event.get("prebuilt") for event in events)
    seconds = sum(event.get("seconds", 0) for event in events)
    if "declared" in facts:
        declared = facts["loader"], Options.of(*facts["options"])
        return Seen(facts["declared"], was_prebuilt, seconds, declared=declared)
    if "drivers" not in facts or (
        not for_a_pack and all(e.get("of_declared", True) for e in events)
    ):
        return None
    kernels = facts.get("kernels", ())
    if "skipped" in facts:
        kernel = kernel_name(facts["text"], Options(), kernels)
        return Seen(kernel, was_prebuilt, seconds, skipped=facts["skipped"])
    recording = Recording(
        Options.of(*facts["options"]),
        facts["texts"],
        facts["includes"],
        frozenset(launch_from_json(e["launch"]) for e in events if "launch" in e),
        {profile.stored_name: profile.fits} if profile else {LOCAL: [ANY_TARGET]},
    )
    kernel = kernel_name(recording.expansion.text, recording.options, kernels)
    try:
        recording = recording.without_folders(
            private_folders([*folders, *facts["folders"]])
        )
    except SourceError as error:
        if not for_a_pack:
            return Seen(kernel, was_prebuilt, seconds, skipped=str(error))
    return Seen(kernel, was_prebuilt, seconds, recording)


def _joined(one: Seen, other: Seen) -> Seen:
    assert one.recording
    assert other.recording
    return replace(
        one,
        was_prebuilt=one.was_prebuilt or other.was_prebuilt,
        seconds=one.seconds + other.seconds,
        recording=one.recording.joined(other.recording),
    )
