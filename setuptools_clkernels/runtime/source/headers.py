"""The files that one program reaches, each found and scanned once."""

from __future__ import annotations

from typing import NamedTuple

from . import directives
from .directives import Scan
from .identity import text_digest
from .sources import FindHeader, SourceFile


class File(NamedTuple):
    path: str
    text: str
    scan: Scan
    number: int  # as in a trail
    guard: str | None
    once: set[int]  # within how many conditions each `#pragma once` stands
    is_self_contained: bool

    @classmethod
    def of(cls, source: SourceFile, number: int = 0) -> File:
        scan = directives.scan(source.text)
        return cls(
            *(source.path, source.text, scan, number),
            guard=directives.include_guard(scan),
            once=directives.depths_of_pragma_once(scan.directives),
            is_self_contained=directives.is_self_contained(scan),
        )


class Headers:
    def __init__(self, find: FindHeader) -> None:
        self._find = find
        self._searches: dict[tuple[str, str], File | None] = {}
        self.by_path: dict[str, File] = {}
        self.trail: list[tuple[int, str, int, str]] = []

    def find(self, includer: File, spelled: str) -> File | None:
        search = includer.path, spelled
        if search not in self._searches:
            header, expected = None, ""
            if source := self._find(*search):
                if source.path not in self.by_path:
                    self.by_path[source.path] = File.of(source, len(self.by_path) + 1)
                    expected = text_digest(source.text)
                header = self.by_path[source.path]
            self._searches[search] = header
            number = header.number if header else 0
            self.trail.append((includer.number, spelled, number, expected))
        return self._searches[search]
