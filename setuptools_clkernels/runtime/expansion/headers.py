"""Finds and scans the files that one program reaches, each once."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ..digests import text_digest
from ..source import ANY_FILE, FindHeader, HeaderSearches, SourceFile
from . import directives
from .directives import Scan

# The text of a header that is there, and that the package must not hold.
LEFT_OUT = "// clkernels left this header out.\n"


class File(NamedTuple):
    path: str
    text: str
    scan: Scan
    number: int  # as in HeaderSearches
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
    """Reads a program's headers, and notes in `searches` what a user's machine must find.

    An `#include` that finds no text becomes an `#error`. Code exists only where that is
    skipped, so it does not matter what such a search finds elsewhere.
    """

    def __init__(self, find: FindHeader) -> None:
        self._find = cache(find)
        self.by_path: dict[str, File] = {}
        self._searches: dict[tuple[str, int, str], tuple[int, str]] = {}

    @property
    def searches(self) -> HeaderSearches:
        return [(*asked[1:], *answer) for asked, answer in self._searches.items()]

    def read(self, includer: File, spelled: str) -> File | None:
        source = self._find(includer.path, spelled)
        if source is None or source.text == LEFT_OUT:
            return None
        expected = ""
        if source.path not in self.by_path:
            self.by_path[source.path] = File.of(source, len(self.by_path) + 1)
            expected = text_digest(source.text)
        header = self.by_path[source.path]
        self._note(includer, spelled, header.number, expected)
        return header

    def is_left_out(self, includer: File, spelled: str) -> bool:
        source = self._find(includer.path, spelled)
        return source is not None and source.text == LEFT_OUT

    def exists(self, includer: File, spelled: str) -> bool:
        """Give the answer to `__has_include`."""
        if self.read(includer, spelled):
            return True
        is_there = self.is_left_out(includer, spelled)
        self._note(includer, spelled, ANY_FILE if is_there else 0, "")
        return is_there

    def _note(self, includer: File, spelled: str, number: int, expected: str) -> None:
        # The program's own sources all have the number 0, and may find different files.
        self._searches.setdefault(
            (includer.path, includer.number, spelled), (number, expected)
        )
