"""Defines a recorded program: its text, its headers and options, and where it was built."""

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
from .programs import SourceProgram, content_key

MAIN = ""  # the program's own text, among a recording's files
LOCAL = "local"  # the profile of a recording made without --as
ANY_TARGET = "*"


@dataclass(frozen=True)
class Recording:
    options: Options
    files: Mapping[str, str]  # MAIN, or a header's path -> text
    includes: Mapping[str, Mapping[str, str]]  # file -> header as spelled -> file
    launches: frozenset[Launch] = frozenset()
    # Each with the targets that fit it.
    profiles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    is_source_only: bool = False  # the command needs what only a source build offers

    @classmethod
    def of(cls, text: str, options: Options, find: FindHeader) -> Recording:
        """Record a text with each header that `find` gives. Raises SourceError as `expand` does."""
        return cls(options, *reached_files(text, options, find))

    def find(self, includer: str, spelled: str) -> SourceFile | None:
        file = self.includes.get(includer, {}).get(spelled)
        return SourceFile(file, self.files[file]) if file else None

    @cached_property
    def expansion(self) -> Expansion:
        return expand([SourceFile(MAIN, self.files[MAIN])], self.options, self.find)

    @property
    def key(self) -> str:
        """Name the recording by its content.

        Two texts that expand alike are two recordings: the loader finds each by its own.
        """
        texts = self.files[MAIN], self.expansion.text
        return text_digest("".join(content_key(text, self.options) for text in texts))

    def program(self, name: str, late_names: Sequence[str] = ()) -> SourceProgram:
        main = [SourceFile(MAIN, self.files[MAIN])]
        fits = frozenset(target for targets in self.profiles.values() for target in targets)
        return replace(
            SourceProgram.of(name, main, self.options, self.expansion, self.launches),
            source_starts=((1, name),),
            fits=None if ANY_TARGET in fits else fits,
            is_recorded=True,
            late=slots.find(main, self.options, self.expansion, self.find, late_names),
        )

    def joined(self, other: Recording) -> Recording:
        """Add the launches and profiles of another recording of the same program."""
        profiles = {**self.profiles, **other.profiles}
        return replace(
            self,
            launches=self.launches | other.launches,
            profiles=profiles,
            is_source_only=self.is_source_only or other.is_source_only,
        )

    def with_only(self, headers: Collection[str]) -> Recording:
        """Leave out the text of each other header, and all that only it includes."""
        includes = {
            name: by_spelling
            for name, by_spelling in self.includes.items()
            if name == MAIN or name in headers
        }
        named = {name for by_spelling in includes.values() for name in by_spelling.values()}
        files = {
            name: text if name == MAIN or name in headers else LEFT_OUT
            for name, text in self.files.items()
            if name == MAIN or name in named
        }
        return replace(self, files=files, includes=includes)
