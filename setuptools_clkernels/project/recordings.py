"""Defines a recording: one program as a command built it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..late_defines import slots
from ..runtime.digests import text_digest
from ..runtime.expansion.headers import LEFT_OUT
from ..runtime.expansion.includes import Expansion, expand, reached_files
from ..runtime.options import Options
from ..runtime.source import FindHeader, SourceFile
from ..runtime.store import Launch
from .programs import ANY_TARGET, SourceProgram, content_key

MAIN = ""  # the key of the program's own text in `Recording.files`
LOCAL = "local"  # the profile name of a recording that was made without --as


@dataclass(frozen=True)
class Recording:
    """A program's text, headers and options, with the devices and launches it was used for."""

    options: Options
    files: Mapping[str, str]  # the text of MAIN and of each header, by path
    # For each file: the path that each of its includes leads to, by the include's spelling.
    includes: Mapping[str, Mapping[str, str]]
    launches: frozenset[Launch] = frozenset()
    # For each profile that built the program: the targets that fit the profile's device.
    profiles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_source_only: bool = False  # whether the command needs a build from source
    # The profiles under which the command's build failed, as when it probes for a feature.
    refused_by: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str, options: Options, find: FindHeader) -> Recording:
        """Make a recording of a text, reading its headers with `find`. Raises SourceError."""
        files, includes = reached_files(text, options, find)
        return cls(options, files, includes)

    def find(self, includer: str, spelled: str) -> SourceFile | None:
        """Return the recorded header that an `#include` in the file `includer` leads to."""
        path = self.includes.get(includer, {}).get(spelled)
        return SourceFile(path, self.files[path]) if path else None

    @cached_property
    def expansion(self) -> Expansion:
        """The program's text with the recorded headers written in."""
        return expand([SourceFile(MAIN, self.files[MAIN])], self.options, self.find)

    @property
    def key(self) -> str:
        """The digest of the options and of the text, both before and after expansion.

        Two texts with the same expansion are separate recordings, because the loader looks
        up the text as it was written.
        """
        as_written = content_key(self.files[MAIN], self.options)
        expanded = content_key(self.expansion.text, self.options)
        return text_digest(as_written + expanded)

    def program(self, name: str, late_names: Sequence[str] = ()) -> SourceProgram:
        """Return the program to compile for this recording. Raises SourceError."""
        sources = [SourceFile(MAIN, self.files[MAIN])]
        refusals: dict[str, bool] = {}
        for profile, targets in self.profiles.items():
            for target in targets:
                refusals[target] = refusals.get(target, True) and profile in self.refused_by
        return replace(
            SourceProgram.of(name, sources, self.options, self.expansion, self.launches),
            source_starts=((1, name),),
            fits=None if ANY_TARGET in refusals else frozenset(refusals),
            refusals=refusals,
            is_recorded=True,
            late=slots.find(sources, self.options, self.expansion, self.find, late_names),
        )

    def joined(self, other: Recording) -> Recording:
        """Return a copy that also has the launches and profiles of `other`.

        Both recordings must be of the same program. For a profile that both have, the
        driver's verdict in `other` counts.
        """
        return replace(
            self,
            launches=self.launches | other.launches,
            profiles={**self.profiles, **other.profiles},
            is_source_only=self.is_source_only or other.is_source_only,
            refused_by=self.refused_by.difference(other.profiles) | other.refused_by,
        )

    def with_only(self, headers: Collection[str]) -> Recording:
        """Return a copy that keeps the text of `headers`, and of no other header.

        Another header becomes LEFT_OUT if a kept file includes it, and is removed if not.
        """
        kept = {MAIN, *headers}
        includes = {}
        needed = {MAIN}
        for includer, paths_by_spelling in self.includes.items():
            if includer in kept:
                includes[includer] = paths_by_spelling
                needed.update(paths_by_spelling.values())
        files = {}
        for path, text in self.files.items():
            if path in needed:
                files[path] = text if path in kept else LEFT_OUT
        return replace(self, files=files, includes=includes)
