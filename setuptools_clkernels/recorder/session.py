"""Merges what a command builds into a folder of recordings, or holds it against one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..errors import ClKernelsError
from ..project import recordings
from ..project.programs import label
from ..project.recordings import LOCAL, Recording
from .observation import NOTHING_BUILT, Observation, observe
from .profiles import Profile


class Summary(NamedTuple):
    status: int  # the command's first that is not 0; negative for a signal
    programs: int
    new: int
    warnings: list[str]


class Session:
    """One run of `clkernels record` on the folder `into`. `observe` has `with_declared`."""

    def __init__(self, into: Path, *, with_declared: bool = False) -> None:
        self.into, self.with_declared = into, with_declared
        # Find fault with the folder now, not after a long run.
        if file := next(filter(Path.is_file, (into, *into.parents)), None):
            raise ClKernelsError(f"cannot record into {into}: {file} is a file")
        self._before = recordings.load_all(into)
        self._known = {
            stored.recording.key: (stored.file, stored.recording) for stored in self._before
        }
        self._seen: dict[str, set[str]] = {}  # profile -> keys
        self.new: dict[str, str] = {}  # key -> a label for what the folder lacked
        self.status = self.dropped = 0
        self.was_interrupted = False
        self.warnings: list[str] = []
        self.failure = ""  # how the first run that failed ended
        self.skipped: list[str] = []  # each program that cannot be recorded, and why
        self.drivers: set[str] = set()  # that the command built with

    @property
    def summary(self) -> Summary:
        programs = len(set().union(*self._seen.values()))
        return Summary(self.status, programs, len(self.new), self.warnings)

    @property
    def reached_all(self) -> bool:
        """Whether each profile that ran built all that the folder has for it."""
        return not self.was_interrupted and all(
            key in keys
            for key, (_, recording) in self._known.items()
            for profile, keys in self._seen.items()
            if profile in recording.profiles
        )

    def run(
        self,
        command: Sequence[str],
        profiles: Sequence[Profile] = (),
        *,
        write: bool = True,
    ) -> None:
        """Run the command once for each profile, or once on the local device."""
        runs: Sequence[Profile | None] = profiles or [None]
        for profile in runs:
            observation = observe(command, profile, with_declared=self.with_declared)
            self._take(observation, profile.name if profile else LOCAL, write=write)
            if observation.was_interrupted:
                self.was_interrupted = True
                break
        if write:
            self.into.mkdir(parents=True, exist_ok=True)
            self._remove_unused_parts()

    def _take(self, observation: Observation, profile: str, *, write: bool) -> None:
        self.status = self.status or observation.status
        where = "" if profile == LOCAL else f"as {profile}, "
        self.drivers |= observation.drivers
        if observation.status:
            self.failure = self.failure or where + observation.ending
        if observation.status < 0 or (observation.status and where):
            kept = "; what it built until then is recorded" if write else ""
            self.warnings.append(f"{where}{observation.ending}{kept}")
        if not observation.programs:
            self.warnings.append(where + NOTHING_BUILT)
        seen = self._seen.setdefault(profile, set())
        for program in observation.programs:
            if program.skipped:
                self.warnings.append(f"{program.kernel} is not recorded: {program.skipped}")
                self.skipped.append(f"{program.kernel}: {program.skipped}")
            elif program.recording:
                seen.add(self._merge(program.kernel, program.recording, write=write))

    def _merge(self, kernel: str, recording: Recording, *, write: bool) -> str:
        key = recording.key
        file = self.into / f"{recordings.plain_name(kernel)}-{key[:10]}{recordings.SUFFIX}"
        file, earlier = self._known.get(key, (file, None))
        serves = earlier and (
            LOCAL in earlier.profiles
            or recording.profiles.keys() <= earlier.profiles.keys()
        )
        if not serves:
            self.new[key] = label(kernel, recording.options)
        if earlier:
            launches = earlier.launches | recording.launches
            profiles = {**earlier.profiles, **recording.profiles}
            recording = replace(earlier, launches=launches, profiles=profiles)
        if write and recording != earlier:
            recordings.write(file, recording)
            self._known[key] = file, recording
        return key

    def prune(self) -> None:
        """Take from the profiles that ran the programs that they did not build."""
        if self.status or self.was_interrupted or not all(self._seen.values()):
            self.warnings.append(
                "nothing is pruned, since the command failed or built nothing"
            )
            return
        for key, (file, recording) in self._known.items():
            unseen = {name for name, keys in self._seen.items() if key not in keys}
            kept = {n: fits for n, fits in recording.profiles.items() if n not in unseen}
            if not kept:
                file.unlink()
                self.dropped += 1
            elif kept != recording.profiles:
                recordings.write(file, replace(recording, profiles=kept))
        self._remove_unused_parts()

    def _remove_unused_parts(self) -> None:
        """Only files that a recording named before, never others of the author's."""
        now = recordings.load_all(self.into)
        used = {part for stored in now for part in stored.parts}
        for part in {part for stored in self._before for part in stored.parts} - used:
            part.unlink(missing_ok=True)
        self._before = now


def record(command: Sequence[str], into: Path, profiles: Sequence[Profile] = ()) -> Summary:
    """Run `command`, and add each program that it tries to build to the folder `into`.

    With `profiles` it runs once for each, while pyopencl reports that device. What was
    built is kept however the command ends. Raises ClKernelsError if it cannot start, or
    if the folder holds a damaged recording.
    """
    session = Session(into)
    session.run(command, profiles)
    return session.summary
