"""Merges the programs that a command builds into a folder of recordings.

For `record --check`, it only compares the programs with the folder.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..compilers.questions.drivers import why_option_limits_targets
from ..compilers.questions.headers import without_unread_headers
from ..compilers.toolbox import Toolbox
from ..errors import ClKernelsError
from ..processes import has_died
from ..project import recording_files
from ..project.programs import ANY_TARGET, label
from ..project.recordings import LOCAL, Recording
from ..runtime.errors import SourceError
from .folder import Folder, open_locked
from .observation import Observation, Purpose, observe
from .profiles import Profile, built_in
from .seen import Seen


class _NamedRecording(NamedTuple):
    kernel: str  # the name for the recording's file, and for messages
    recording: Recording


class Session:
    """Records the runs of a command into the folder `into`, for `record`, `pack` or `add`.

    Raises ClKernelsError if `into` or one of its parents is a file, or if `into` holds a
    damaged recording.
    """

    def __init__(self, into: Path, purpose: Purpose) -> None:
        self.into = into
        self.purpose = purpose
        self.runs: list[Observation] = []
        self.new: dict[str, str] = {}  # by key: a label for each program the folder lacked
        self.dropped = 0  # how many recordings `prune` has deleted
        self.warnings: list[str] = []
        self.skipped: list[str] = []  # each program that will not be prebuilt, and why
        self.source_only: set[str] = set()  # keys of recordings that must not be prebuilt
        self.ptx: dict[str, str] = {}  # by program key: the output of NVIDIA's driver
        self._keys_by_profile: dict[str, set[str]] = {}  # the recordings of each run

        # Report problems with the folder now, and not after a long run.
        for path in (into, *into.parents):
            if path.is_file():
                raise ClKernelsError(f"cannot record into {into}: {path} is a file")
        self._initial_files = {stored.file for stored in recording_files.load_all(into)}

    @property
    def programs(self) -> int:
        """The number of distinct programs that the runs have recorded."""
        keys: set[str] = set()
        for keys_of_profile in self._keys_by_profile.values():
            keys |= keys_of_profile
        return len(keys)

    @property
    def was_interrupted(self) -> bool:
        """Whether our process received a signal, such as Ctrl-C, during a run."""
        return any(run.was_interrupted for run in self.runs)

    @property
    def failure(self) -> Observation | None:
        """The first run that crashed or was killed, or else the first run that failed."""
        failed = [run for run in self.runs if run.status]
        for run in failed:
            if has_died(run.status):
                return run
        return failed[0] if failed else None

    @property
    def gaps(self) -> list[str]:
        """A message for each run that may have missed programs, whatever its exit status."""
        return [run.where + run.gap for run in self.runs if run.gap]

    def run(
        self, command: Sequence[str], profiles: Sequence[Profile | None], *, write: bool
    ) -> None:
        """Run the command once for each profile. The profile None means the local devices."""
        for profile in profiles:
            run = observe(command, self.purpose, profile)
            self.runs.append(run)
            if run.status:
                note = "; what it built until then is recorded" if write else ""
                self.warnings.append(run.ending + note)
            with Toolbox() as toolbox:
                recordings = self._recordings_of(run, toolbox)
                with self._open_folder(toolbox, write=write) as folder:
                    self._merge(folder, profile, recordings)
            if run.was_interrupted:
                break

    def _open_folder(
        self, toolbox: Toolbox, *, write: bool
    ) -> contextlib.AbstractContextManager[Folder]:
        if write:
            return open_locked(self.into, toolbox)
        return contextlib.nullcontext(Folder(self.into, toolbox, write=False))

    def _recordings_of(self, run: Observation, toolbox: Toolbox) -> list[_NamedRecording]:
        """Return the recordings of a run, and note each program that cannot be recorded."""
        recordings = []
        for seen in run.programs:
            if seen.declared and self.purpose != "pack":
                continue  # the project's own build compiles its declared kernels
            try:
                recording = _recording_to_store(seen, toolbox)
            except SourceError as error:
                self.warnings.append(f"{seen.name} is not recorded: {error}")
                self.skipped.append(f"{seen.name}: {error}")
                continue
            self._note_limits(seen.name, recording)
            if seen.ptx:
                self.ptx[recording.program(seen.name).key] = seen.ptx
            recordings.append(_NamedRecording(seen.name, recording))
        return recordings

    def _note_limits(self, name: str, recording: Recording) -> None:
        """Add a warning for each reason why some targets cannot prebuild a recording."""
        if recording.is_source_only:
            self.source_only.add(recording.key)
            reason = "the command calls get_arg_info, which needs a source build"
            self.warnings.append(f"{name} will not be prebuilt: {reason}")
            self.skipped.append(f"{name}: {reason}")
        for flag in recording.options.flags:
            if limit := why_option_limits_targets(flag):
                self.warnings.append(f"{name} has the option {flag}, {limit}")

    def _merge(
        self, folder: Folder, profile: Profile | None, recordings: Sequence[_NamedRecording]
    ) -> None:
        """Add the recordings of one run to the folder, and note which of them are new."""
        profile_name = profile.stored_name if profile else LOCAL
        if profile:
            _upgrade_profile_name(folder, profile)
        keys = self._keys_by_profile.setdefault(profile_name, set())
        for kernel, recording in recordings:
            key = recording.key
            keys.add(key)
            earlier = folder.recordings.get(key)
            if earlier is None or not _covers_profile(earlier, profile_name):
                self.new[key] = label(kernel, recording.options)
            merged = earlier.joined(recording) if earlier else recording
            if merged != earlier:
                folder.put(merged, kernel)

    def prune(self) -> None:
        """Remove each profile that has run from the recordings that it no longer builds.

        A recording that has no profile left is deleted.
        """
        if self._may_have_missed_programs():
            self.warnings.append(
                "nothing is pruned, since the run may have missed programs"
            )
            return
        with Toolbox() as toolbox, open_locked(self.into, toolbox) as folder:
            for key, recording in list(folder.recordings.items()):
                if folder.files[key] not in self._initial_files:
                    continue  # it is new, and may come from another process's run
                kept = self._profiles_to_keep(key, recording)
                if not kept:
                    folder.drop(key)
                    self.dropped += 1
                elif kept != recording.profiles:
                    refused_by = recording.refused_by.intersection(kept)
                    folder.put(replace(recording, profiles=kept, refused_by=refused_by))

    def _may_have_missed_programs(self) -> bool:
        if self.failure or self.was_interrupted or self.gaps:
            return True
        return any(not keys for keys in self._keys_by_profile.values())

    def _profiles_to_keep(self, key: str, recording: Recording) -> dict[str, Sequence[str]]:
        """Return a recording's profiles, except those that ran and did not build it."""
        kept = dict(recording.profiles)
        for profile_name, keys in self._keys_by_profile.items():
            if key not in keys:
                kept.pop(profile_name, None)
        return kept


def _recording_to_store(seen: Seen, toolbox: Toolbox) -> Recording:
    """Return a program's recording without unread headers. Raises SourceError if it has none."""
    if not seen.recording:
        raise SourceError(seen.problem)
    return without_unread_headers(seen.recording, toolbox)


def _covers_profile(recording: Recording, profile_name: str) -> bool:
    """Tell whether a recording was made under this profile, or is meant for every target."""
    return profile_name in recording.profiles or [ANY_TARGET] in recording.profiles.values()


def _upgrade_profile_name(folder: Folder, profile: Profile) -> None:
    """Replace a profile's file name with its `stored_name` in all recordings.

    Version 2 of the format stored a user's profile under its file name alone.
    """
    if profile.name == LOCAL or profile.name in built_in():
        return
    for recording in list(folder.recordings.values()):
        if profile.name in recording.profiles:
            profiles = dict(recording.profiles)
            profiles[profile.stored_name] = profiles.pop(profile.name)
            folder.put(replace(recording, profiles=profiles))
