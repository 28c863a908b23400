"""Merges what a command builds into a folder of recordings, or holds it against one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..compilers import Toolbox
from ..config import Project, Settings
from ..errors import ClKernelsError
from ..project import recording_files
from ..project.programs import label
from ..project.recordings import ANY_TARGET, LOCAL, Recording
from ..runtime.errors import SourceError
from .folder import Folder, changing
from .observation import LOG_IS_INCOMPLETE, NOTHING_BUILT, Observation, observe
from .profiles import Profile, built_in
from .unread import without_unread_headers


class Session:
    """One run of `clkernels record` on the folder `into`. `observe` has `for_a_pack`.

    Raises ClKernelsError if the folder cannot be one, or holds a damaged recording.
    """

    def __init__(self, into: Path, *, for_a_pack: bool = False) -> None:
        self.into, self.for_a_pack = into, for_a_pack
        # Find fault with the folder now, not after a long run.
        if file := next(filter(Path.is_file, (into, *into.parents)), None):
            raise ClKernelsError(f"cannot record into {into}: {file} is a file")
        self._before = {stored.file for stored in recording_files.load_all(into)}
        self._seen: dict[str, set[str]] = {}  # profile -> keys
        self.new: dict[str, str] = {}  # key -> a label for what the folder lacked
        self.status = 0  # the command's first that is not 0; negative for a signal
        self.dropped = 0
        self.was_interrupted = False
        self.warnings: list[str] = []
        self.failure = ""  # how the first run that failed ended
        self.gaps: list[
            str
        ] = []  # why a run may have missed programs, though it ended well
        self.skipped: list[str] = []  # each program that cannot be recorded, and why
        self.drivers: set[str] = set()  # that the command built with

    @property
    def programs(self) -> int:
        return len(set().union(*self._seen.values()))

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
            observation = observe(command, profile, for_a_pack=self.for_a_pack)
            self._note_ending(observation, profile, write=write)
            with _toolbox() as toolbox:
                recordings = list(self._recordings(observation, toolbox))
                if write:
                    with changing(self.into, toolbox) as folder:
                        self._merge(folder, profile, recordings)
                else:
                    self._merge(
                        Folder(self.into, toolbox, write=False), profile, recordings
                    )
            if observation.was_interrupted:
                self.was_interrupted = True
                break

    def _note_ending(
        self, observation: Observation, profile: Profile | None, *, write: bool
    ) -> None:
        where = f"as {profile.name}, " if profile else ""
        self.drivers |= observation.drivers
        if observation.status:
            self.status = (
                observation.status
                if observation.status < 0
                else self.status or observation.status
            )
            self.failure = self.failure or where + observation.ending
            kept = "; what it built until then is recorded" if write else ""
            self.warnings.append(f"{where}{observation.ending}{kept}")
        if not observation.is_whole:
            self.gaps.append(where + LOG_IS_INCOMPLETE)
        elif not observation.programs:
            self.gaps.append(where + NOTHING_BUILT)

    def _recordings(
        self, observation: Observation, toolbox: Toolbox
    ) -> Iterator[tuple[str, Recording]]:
        for program in observation.programs:
            reason = program.skipped
            try:
                if program.recording:
                    yield program.kernel, without_unread_headers(program.recording, toolbox)
            except SourceError as error:
                reason = str(error)
            if reason:
                self.warnings.append(f"{program.kernel} is not recorded: {reason}")
                self.skipped.append(f"{program.kernel}: {reason}")

    def _merge(
        self,
        folder: Folder,
        profile: Profile | None,
        recordings: Sequence[tuple[str, Recording]],
    ) -> None:
        name = profile.stored_name if profile else LOCAL
        if profile:
            _take_over_bare_name(folder, profile)
        seen = self._seen.setdefault(name, set())
        for kernel, recording in recordings:
            seen.add(key := recording.key)
            earlier = folder.recordings.get(key)
            if not (
                earlier
                and (name in earlier.profiles or [ANY_TARGET] in earlier.profiles.values())
            ):
                self.new[key] = label(kernel, recording.options)
            if (merged := earlier.joined(recording) if earlier else recording) != earlier:
                folder.put(merged, kernel)

    def prune(self) -> None:
        """Take from the profiles that ran the programs that they did not build."""
        if self.status or self.was_interrupted or self.gaps or not all(self._seen.values()):
            self.warnings.append(
                "nothing is pruned, since the run may have missed programs"
            )
            return
        with _toolbox() as toolbox, changing(self.into, toolbox) as folder:
            for key, recording in list(folder.recordings.items()):
                if folder.file_of(key) not in self._before:
                    continue  # another run has just added it
                unseen = {name for name, keys in self._seen.items() if key not in keys}
                kept = {
                    n: fits for n, fits in recording.profiles.items() if n not in unseen
                }
                if not kept:
                    folder.drop(key)
                    self.dropped += 1
                elif kept != recording.profiles:
                    folder.put(replace(recording, profiles=kept))


def _toolbox() -> Toolbox:
    return Toolbox(Project(Path.cwd(), Settings()))


def _take_over_bare_name(folder: Folder, profile: Profile) -> None:
    """Version 2 of the format has a profile from a file under the file's name alone."""
    if profile.name in (LOCAL, *built_in()):
        return
    for recording in list(folder.recordings.values()):
        if profile.name in (profiles := dict(recording.profiles)):
            profiles[profile.stored_name] = profiles.pop(profile.name)
            folder.put(replace(recording, profiles=profiles))
