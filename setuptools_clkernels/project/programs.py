"""Defines the self-contained program that every compiler takes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from ..config.targets import Target, expand_all
from ..late_defines.slots import LateDefines
from ..runtime.digests import text_digest
from ..runtime.expansion import includes
from ..runtime.folders import FOLDER_MARK
from ..runtime.options import Options
from ..runtime.source import MAIN_NAME, HeaderSearches, SourceFile
from ..runtime.store import Launch

ANY_TARGET = "*"  # in a recording, stands for the targets of any device

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class SourceProgram:
    """A program to compile: one text with its headers written in, and its build options."""

    names: tuple[str, ...]
    text: str
    options: Options
    # For each original text that expands to `text`: the header searches that it needed.
    searches_by_text: Mapping[str, HeaderSearches]
    source_starts: tuple[tuple[int, str], ...]  # the first line and the path of each source
    headers: Mapping[str, str]  # each header's path, by its name in compiler messages
    computed_includes: Sequence[str] = ()  # as in an Expansion
    launches: frozenset[Launch] = frozenset()
    targets: frozenset[Target] | None = None  # None means all of the project's targets
    # The targets of the devices that the program was recorded for. None means any device.
    fits: frozenset[str] | None = None
    is_recorded: bool = False  # if so, its author may expect it not to compile
    # For each target that it was recorded for, or ANY_TARGET: whether the driver refused it.
    refusals: Mapping[str, bool] = field(default_factory=dict)
    recorded_seconds: float | None = (
        None  # how long it took to compile in the job, if known
    )
    late: LateDefines | None = None
    unread: Sequence[str] = ()  # the late defines whose values the program never uses
    late_types: Mapping[str, str] = field(default_factory=dict)  # set by `template`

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
        """Make a program from source files and the `expansion` of their includes."""
        source_starts = []
        line = 1
        for source in sources:
            source_starts.append((line, source.path))
            line += source.text.count("\n") + 1
        return cls(
            names=(name,),
            text=expansion.text,
            options=options,
            searches_by_text={includes.join(sources): expansion.searches},
            source_starts=tuple(source_starts),
            headers=expansion.headers,
            computed_includes=expansion.computed_includes,
            launches=frozenset(launches),
            targets=None if targets is None else frozenset(expand_all(targets)),
        )

    def __str__(self) -> str:
        return label(self.names[0], self.options)

    @cached_property
    def key(self) -> str:
        """The digest of the text and the options, which identifies the program."""
        return content_key(self.text, self.options)

    @property
    def has_folder_marks(self) -> bool:
        """Whether the folders of absolute paths in the text were replaced with a mark."""
        return FOLDER_MARK in self.text

    def template(self, names: Collection[str]) -> SourceProgram:
        """Return a copy in which the late defines `names` get their values at load time."""
        if not self.late or not names:
            return self
        text, options, types = self.late.template(names)
        return replace(self, text=text, options=options, late=None, late_types=types)

    def wants(self, target: Target) -> bool:
        """Tell whether the program should be compiled for `target`.

        Its own list of targets must allow it. A recorded program must also have been
        recorded for a device of the target's vendor.
        """
        if self.targets is not None and not any(own.covers(target) for own in self.targets):
            return False
        if self.fits is None:
            return True
        return target.vendor in {Target(fit).vendor for fit in self.fits}

    def could_run_on(self, target: Target) -> bool:
        """Tell whether the program was recorded for a device of one exact target.

        An entry such as `host:pocl` in `fits` matches every host target of that driver.
        """
        if self.fits is None:
            return True
        return bool(self.fits & _names_for(target))

    def was_refused_for(self, target: Target) -> bool:
        """Tell whether the driver refused the program in the recorded runs for a target.

        Only the closest runs count: those for this target, or else those for its vendor,
        or else those on the recording machine's own devices.
        """
        of_vendor = {name for name in self.refusals if Target(name).vendor == target.vendor}
        for names in (_names_for(target), of_vendor, {ANY_TARGET}):
            verdicts = [self.refusals[name] for name in names if name in self.refusals]
            if verdicts:
                return all(verdicts)
        return False

    def locate(self, log: str) -> str:
        """Replace the locations in a compiler's log with the author's own files and lines."""

        def original_location(match: re.Match[str]) -> str:
            name = match[1]
            line = int(match[2])
            if name == MAIN_NAME:
                return self._location_in_sources(line)
            return f"{self.headers[name]}:{line}"

        any_name = "|".join(re.escape(name) for name in (MAIN_NAME, *self.headers))
        location = rf"(?<!\S)({any_name}):(\d+)"
        return re.sub(location, original_location, log)

    def _location_in_sources(self, line: int) -> str:
        """Return "path:line" for a line of the joined source files."""
        started = [
            (first, path) for first, path in self.source_starts if first <= max(line, 1)
        ]
        first_line, path = max(started)
        return f"{path}:{line - first_line + 1}"


def _names_for(target: Target) -> set[str]:
    """Return the names under which a recording may list one exact target."""
    names = {target, target.vendor}
    if target.vendor == "host":
        names.add(target.partition("-")[0])
    return names


def content_key(text: str, options: Options) -> str:
    """Return the digest of a text and its options."""
    return text_digest(f"{options.signature}\n{text.rstrip()}")


def label(name: str, options: Options) -> str:
    """Return a program's name for messages, such as "fill (VALUE=7)"."""
    defines = ", ".join(f"{macro}={value}" for macro, value in options.defines)
    return f"{name} ({defines})" if defines else name


def merge(programs: Iterable[SourceProgram]) -> list[SourceProgram]:
    """Merge the programs that have the same text and options, so each is compiled once."""
    by_key: dict[str, SourceProgram] = {}
    for program in programs:
        earlier = by_key.get(program.key)
        by_key[program.key] = _merged(earlier, program) if earlier else program
    return list(by_key.values())


def _merged(earlier: SourceProgram, later: SourceProgram) -> SourceProgram:
    """Return one program with the names, launches and targets of two equal programs."""
    return replace(
        earlier,
        names=tuple(dict.fromkeys(earlier.names + later.names)),
        searches_by_text={**later.searches_by_text, **earlier.searches_by_text},
        computed_includes=(*earlier.computed_includes, *later.computed_includes),
        launches=earlier.launches | later.launches,
        targets=_union(earlier.targets, later.targets),
        fits=_union(earlier.fits, later.fits),
        refusals=_common_refusals(earlier.refusals, later.refusals),
        late=earlier.late or later.late,
        is_recorded=earlier.is_recorded or later.is_recorded,
    )


def _common_refusals(one: Mapping[str, bool], other: Mapping[str, bool]) -> dict[str, bool]:
    """Join the `refusals` of two equal programs. A target is refused if neither disagrees."""
    if not (one and other):
        return {}  # the author has also declared or generated it, so it is meant to compile
    return {name: one.get(name, True) and other.get(name, True) for name in {*one, *other}}


def _union(one: frozenset[_T] | None, other: frozenset[_T] | None) -> frozenset[_T] | None:
    """Return the union of two sets, where None stands for the set of everything."""
    if one is None or other is None:
        return None
    return one | other
