"""Merges what a command builds into a folder of recordings, or holds it against one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..compilers.questions.drivers import option_limit
from ..compilers.questions.headers import without_unread_headers
from ..compilers.toolbox import Toolbox
from ..errors import ClKernelsError
from ..processes import has_died
from ..project import recording_files
from ..project.programs import label
from ..project.recordings import ANY_TARGET, LOCAL, Recording
from ..runtime.errors import SourceError
from .folder import Folder, changing
from .observation import Observation, Purpose, observe
from .profiles import Profile, built_in


class Session:
    """Records the runs of a command into the folder `into`, for `record` or for `pack`.

    Raises ClKernelsError if the folder cannot be one, or holds a damaged recording.
    """

    def __init__(self, into: Path, purpose: Purpose) -> None:
        self.into, self.purpose = into, purpose
        # Find fault with the folder now, not after a long run.
        if file := next(filter(Path.is_file, (into, *into.parents)), None):
            raise ClKernelsError(f"cannot record into {into}: {file} is a file")
        self._before = {stored.file for stored in recording_files.load_all(into)}
        self._seen: dict[str, set[str]] = {}  # profile -> keys
        self.runs: list[Observation] = []
        self.new: dict[str, str] = {}  # key -> a label for what the folder lacked
        self.dropped = 0
        self.warnings: list[str] = []
        self.skipped: list[str] = []  # each program that cannot be recorded, and why
        self.source_only: set[str] = set()  # the keys of those that must not be prebuilt
        self.ptx: dict[str, str] = {}  # by program key: what the driver made in the run

    @property
    def programs(self) -> int:
        return len(set().union(*self._seen.values()))

    @property
    def was_interrupted(self) -> bool:
        return any(run.was_interrupted for run in self.runs)

    @property
    def failure(self) -> Observation | None:
        """Give the first run that died, or else the first that failed."""
        failed = [run for run in self.runs if run.status]
        return max(failed, key=lambda run: has_died(run.status), default=None)

    @property
    def gaps(self) -> list[str]:
        """Say why runs may have missed programs, though they ended well."""
        return [run.where + run.gap for run in self.runs if run.gap]

    def run(
        self, command: Sequence[str], profiles: Sequence[Profile | None], *, write: bool
    ) -> None:
        """Run the command once for each profile. None stands for the local devices."""
        for profile in profiles:
            self.runs.append(run := observe(command, self.purpose, profile))
            if run.status:
                kept = "; what it built until then is recorded" if write else ""
                self.warnings.append(run.ending + kept)
            with Toolbox() as toolbox:
                recordings = list(self._recordings(run, toolbox))
                if not write:
                    self._merge(
                        Folder(self.into, toolbox, write=False), profile, recordings
                    )
                else:
                    with changing(self.into, toolbox) as folder:
                        self._merge(folder, profile, recordings)
            if run.was_interrupted:
                break

    def _recordings(
        self, run: Observation, toolbox: Toolbox
    ) -> Iterator[tuple[str, Recording]]:
        for seen in run.programs:
            if seen.declared and self.purpose != "pack":
                continue  # the project's build has it already
            try:
                if not seen.recording:
                    raise SourceError(seen.problem)
                recording = without_unread_headers(seen.recording, toolbox)
            except SourceError as error:
                self.warnings.append(f"{seen.name} is not recorded: {error}")
                self.skipped.append(f"{seen.name}: {error}")
                continue
            if recording.is_source_only:
                self.source_only.add(recording.key)
                reason = "the command calls get_arg_info, which needs a source build"
                self.warnings.append(f"{seen.name} will not be prebuilt: {reason}")
                self.skipped.append(f"{seen.name}: {reason}")
            if seen.ptx:
                self.ptx[recording.program(seen.name).key] = seen.ptx
            for flag in recording.options.flags:
                if limit := option_limit(flag):
                    self.warnings.append(f"{seen.name} has the option {flag}, {limit}")
            yield seen.name, recording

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
        if (
            self.failure
            or self.was_interrupted
            or self.gaps
            or not all(self._seen.values())
        ):
            self.warnings.append(
                "nothing is pruned, since the run may have missed programs"
            )
            return
        with Toolbox() as toolbox, changing(self.into, toolbox) as folder:
            for key, recording in list(folder.recordings.items()):
                if folder.files[key] not in self._before:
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


def _take_over_bare_name(folder: Folder, profile: Profile) -> None:
    """Give a profile from a file the recordings that version 2 has under the file's name."""
    if profile.name in (LOCAL, *built_in()):
        return
    for recording in list(folder.recordings.values()):
        if profile.name in (profiles := dict(recording.profiles)):
            profiles[profile.stored_name] = profiles.pop(profile.name)
            folder.put(replace(recording, profiles=profiles))
