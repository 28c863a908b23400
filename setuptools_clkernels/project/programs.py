"""A self-contained program: what every compiler takes."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from ..config.targets import Target
from ..runtime.source import includes
from ..runtime.source.compilable import MAIN
from ..runtime.source.directives import scan
from ..runtime.source.identity import content_key
from ..runtime.source.options import Options
from ..runtime.source.sources import SourceFile
from ..runtime.source.trails import Trail
from .late import LateDefines

_T = TypeVar("_T")


class Launch(NamedTuple):
    """A launch shape to prebuild. An empty field stands for any."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]  # empty where the driver chooses
    has_offset: bool = False


@dataclass(frozen=True, eq=False)
class SourceProgram:
    names: tuple[str, ...]
    text: str  # with its headers written in
    options: Options
    trails: Mapping[str, Trail]  # by the lookup key of each text that expands to this one
    source_starts: tuple[tuple[int, str], ...]  # (first line in the text, path)
    headers: Mapping[str, str]
    launches: frozenset[Launch] = frozenset()
    targets: frozenset[Target] | None = None  # None: all of the project's
    # The targets of the devices that it was recorded for. None: any device.
    fits: frozenset[str] | None = None
    is_recorded: bool = False  # and so may be one that the author expects to fail
    late: LateDefines | None = None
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
            trails={content_key(includes.join(sources), options): expansion.trail},
            source_starts=tuple(starts),
            headers=expansion.headers,
            launches=frozenset(launches),
            targets=None if targets is None else frozenset(map(Target, targets)),
        )

    @cached_property
    def key(self) -> str:
        return content_key(self.text, self.options)

    def template(self, names: Collection[str]) -> SourceProgram:
        """The program to compile so that the late defines `names` can take any value."""
        if not (self.late and names):
            return self
        text, options, types = self.late.template(names)
        return replace(self, text=text, options=options, late=None, late_types=types)

    def __str__(self) -> str:
        return label(self.names[0], self.options)

    def wants(self, target: Target) -> bool:
        is_listed = self.targets is None or any(t.covers(target) for t in self.targets)
        return is_listed and self.could_run_on(target)

    def could_run_on(self, target: Target) -> bool:
        """`host:pocl` among `fits` stands for each host target of that driver."""
        names = {target.vendor, target.partition("-")[0]}
        return self.fits is None or any(
            fit in names or (fit.partition(":")[0] == target) for fit in self.fits
        )

    def locate(self, log: str) -> str:
        """A compiler's log, with the author's files and lines in it."""

        def author_place(found: re.Match[str]) -> str:
            name, line = found[1], int(found[2])
            if name != MAIN:
                return f"{self.headers[name]}:{line}"
            start, path = max(s for s in self.source_starts if s[0] <= max(line, 1))
            return f"{path}:{line - start + 1}"

        names = "|".join(map(re.escape, [MAIN, *self.headers]))
        return re.sub(rf"(?<!\S)({names}):(\d+)", author_place, log)


def label(name: str, options: Options) -> str:
    defines = ", ".join(f"{macro}={value}" for macro, value in options.defines)
    return f"{name} ({defines})" if defines else name


def merge(programs: Iterable[SourceProgram]) -> list[SourceProgram]:
    """One program for each content, with the names and wishes of all that have it."""
    merged: dict[str, SourceProgram] = {}
    for program in programs:
        if earlier := merged.get(program.key):
            program = replace(
                earlier,
                names=tuple(dict.fromkeys(earlier.names + program.names)),
                trails={**program.trails, **earlier.trails},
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


def first_kernel(text: str) -> str:
    """A name for a program that no driver has built. It need not be exact."""
    code = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", " ", scan(text).code)
    names = re.findall(r"(?:kernel|KERNEL)\s+(?:void\s+)?(\w+)\s*\(", code)
    return str(min(names, default="program"))
