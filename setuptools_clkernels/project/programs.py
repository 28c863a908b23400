"""Defines the self-contained program that every compiler takes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from ..config.targets import Target
from ..late_defines.slots import LateDefines
from ..runtime.digests import text_digest
from ..runtime.expansion import includes
from ..runtime.folders import FOLDER_MARK
from ..runtime.options import Options
from ..runtime.source import MAIN_NAME, HeaderSearches, SourceFile
from ..runtime.store import Launch

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class SourceProgram:
    names: tuple[str, ...]
    text: str  # with its headers written in
    options: Options
    # Each text, as its author wrote it, that expands to this one.
    searches_by_text: Mapping[str, HeaderSearches]
    source_starts: tuple[tuple[int, str], ...]  # (first line in the text, path)
    headers: Mapping[str, str]
    computed_includes: Sequence[str] = ()  # as in an Expansion
    launches: frozenset[Launch] = frozenset()
    targets: frozenset[Target] | None = None  # None: all of the project's
    # The targets of the devices that it was recorded for. None: any device.
    fits: frozenset[str] | None = None
    is_recorded: bool = False  # and so may be one that the author expects to fail
    late: LateDefines | None = None
    unread: Sequence[str] = ()  # the late defines whose values it never uses
    late_types: Mapping[str, str] = field(default_factory=dict)  # in a template

    @classmethod
    def of(
        cls,
        name: str,
        sources: Sequence[SourceFile],
        options: Options,
        expansion: includes.Expansion,
        launches: Iterable[Launch] = (),
        targets: Iterable[str] | None = None,
    ) -> SourceProgram:
        starts, line = [], 1
        for source in sources:
            starts.append((line, source.path))
            line += source.text.count("\n") + 1
        return cls(
            names=(name,),
            text=expansion.text,
            options=options,
            searches_by_text={includes.join(sources): expansion.searches},
            source_starts=tuple(starts),
            headers=expansion.headers,
            computed_includes=expansion.computed_includes,
            launches=frozenset(launches),
            targets=None if targets is None else frozenset(map(Target, targets)),
        )

    @cached_property
    def key(self) -> str:
        return content_key(self.text, self.options)

    @property
    def has_folder_marks(self) -> bool:
        """Whether the folders of absolute paths were taken out of its text."""
        return FOLDER_MARK in self.text

    def template(self, names: Collection[str]) -> SourceProgram:
        """Return the program to compile so that the late defines `names` can take any value."""
        if not (self.late and names):
            return self
        text, options, types = self.late.template(names)
        return replace(self, text=text, options=options, late=None, late_types=types)

    def __str__(self) -> str:
        return label(self.names[0], self.options)

    def wants(self, target: Target) -> bool:
        is_listed = self.targets is None or any(t.covers(target) for t in self.targets)
        vendors = {Target(fit).vendor for fit in self.fits or ()}
        return is_listed and (self.fits is None or target.vendor in vendors)

    def could_run_on(self, target: Target) -> bool:
        """Tell whether the program was recorded for a device of this single target.

        `host:pocl` among `fits` stands for each of that driver.
        """
        names = {target, target.vendor}
        names |= {target.partition("-")[0]} if target.vendor == "host" else set()
        return self.fits is None or bool(self.fits & names)

    def locate(self, log: str) -> str:
        """Put the author's files and lines into a compiler's log."""

        def author_place(place: re.Match[str]) -> str:
            name, line = place[1], int(place[2])
            if name != MAIN_NAME:
                return f"{self.headers[name]}:{line}"
            start, path = max(s for s in self.source_starts if s[0] <= max(line, 1))
            return f"{path}:{line - start + 1}"

        names = "|".join(map(re.escape, [MAIN_NAME, *self.headers]))
        return re.sub(rf"(?<!\S)({names}):(\d+)", author_place, log)


def content_key(text: str, options: Options) -> str:
    """Return the digest of a text and its options."""
    return text_digest(f"{options.signature}\n{text.rstrip()}")


def label(name: str, options: Options) -> str:
    defines = ", ".join(f"{macro}={value}" for macro, value in options.defines)
    return f"{name} ({defines})" if defines else name


def merge(programs: Iterable[SourceProgram]) -> list[SourceProgram]:
    """Make one program for each content, with the names and wishes of all that have it."""
    merged: dict[str, SourceProgram] = {}
    for program in programs:
        if earlier := merged.get(program.key):
            program = replace(
                earlier,
                names=tuple(dict.fromkeys(earlier.names + program.names)),
                searches_by_text={**program.searches_by_text, **earlier.searches_by_text},
                computed_includes=(*earlier.computed_includes, *program.computed_includes),
                launches=earlier.launches | program.launches,
                targets=_either(earlier.targets, program.targets),
                fits=_either(earlier.fits, program.fits),
                late=earlier.late or program.late,
                is_recorded=earlier.is_recorded or program.is_recorded,
            )
        merged[program.key] = program
    return list(merged.values())


def _either(one: frozenset[_T] | None, other: frozenset[_T] | None) -> frozenset[_T] | None:
    return None if one is None or other is None else one | other
