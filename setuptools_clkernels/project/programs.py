"""A self-contained program: what every compiler takes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ..runtime.source import includes
from ..runtime.source.identity import content_key
from ..runtime.source.options import Options
from ..runtime.source.sources import SourceFile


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
    lookup_keys: frozenset[str]  # of the texts that expand to this one
    source_starts: tuple[tuple[int, str], ...]  # (first line in the text, path)
    headers: Mapping[str, str]
    launches: frozenset[Launch] = frozenset()
    targets: frozenset[str] | None = None  # None: all of the project's
    is_recorded: bool = False  # and so has built on a real driver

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
            lookup_keys=frozenset([content_key(includes.join(sources), options)]),
            source_starts=tuple(starts),
            headers=expansion.headers,
            launches=frozenset(launches),
            targets=None if targets is None else frozenset(targets),
        )

    @cached_property
    def key(self) -> str:
        return content_key(self.text, self.options)

    @property
    def compilable(self) -> str:
        return includes.compilable(self.text, self.options)

    def __str__(self) -> str:
        return label(self.names[0], self.options)

    def wants(self, target: str) -> bool:
        vendor = target.partition(":")[0]
        return self.targets is None or not self.targets.isdisjoint({target, vendor})

    def locate(self, log: str) -> str:
        """A compiler's log, with the author's files and lines in it."""

        def author_place(found: re.Match[str]) -> str:
            name, line = found[1], int(found[2])
            if name != includes.MAIN:
                return f"{self.headers[name]}:{line}"
            start, path = max(s for s in self.source_starts if s[0] <= max(line, 1))
            return f"{path}:{line - start + 1}"

        names = "|".join(map(re.escape, [includes.MAIN, *self.headers]))
        return re.sub(rf"(?<!\S)({names}):(\d+)", author_place, log)


def label(name: str, options: Options) -> str:
    defines = ", ".join(f"{macro}={value}" for macro, value in options.defines)
    return f"{name} ({defines})" if defines else name


def merge(programs: Iterable[SourceProgram]) -> list[SourceProgram]:
    """One program for each content, with the names and wishes of all that have it."""
    merged: dict[str, SourceProgram] = {}
    for program in programs:
        if earlier := merged.get(program.key):
            targets = None
            if earlier.targets is not None and program.targets is not None:
                targets = earlier.targets | program.targets
            program = replace(
                earlier,
                names=tuple(dict.fromkeys(earlier.names + program.names)),
                lookup_keys=earlier.lookup_keys | program.lookup_keys,
                launches=earlier.launches | program.launches,
                targets=targets,
                is_recorded=earlier.is_recorded or program.is_recorded,
            )
        merged[program.key] = program
    return list(merged.values())
