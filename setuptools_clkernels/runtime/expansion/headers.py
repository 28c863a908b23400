"""Finds the headers that one program includes, and scans each header once."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
from functools import cache
from typing import NamedTuple

from ..digests import text_digest
from ..source import ANY_FILE, FindHeader, HeaderSearches, SourceFile
from . import directives
from .directives import Scan

# This replaces the text of a header that exists, but that the package must not contain.
LEFT_OUT = "// clkernels left this header out.\n"

_NO_FILE = 0  # in HeaderSearches, the number for a search that found nothing


class File(NamedTuple):
    """A source file or a header, with the results of scanning it."""

    path: str
    text: str
    scan: Scan
    number: int  # as in HeaderSearches: headers count from 1, and a source file has 0
    guard: str | None  # the macro of its include guard
    once_depths: set[int]  # for each `#pragma once`, the number of `#if` blocks around it
    is_self_contained: bool

    @classmethod
    def of(cls, source: SourceFile, number: int = 0) -> "File":
        """Scan a source file or a header."""
        scan = directives.scan(source.text)
        return cls(
            path=source.path,
            text=source.text,
            scan=scan,
            number=number,
            guard=directives.include_guard(scan),
            once_depths=directives.depths_of_pragma_once(scan.directives),
            is_self_contained=directives.is_self_contained(scan),
        )

    @property
    def is_always_once(self) -> bool:
        """Whether the file has a `#pragma once` that no condition can skip."""
        return 0 in self.once_depths


class Headers:
    """Reads a program's headers, and keeps a list of the searches that it made for them.

    The loader repeats those searches on the user's machine, and must get the same results.
    An `#include` that finds no text is not listed, because it becomes an `#error`. Prebuilt
    code exists only if that `#error` was skipped, so the header cannot matter.

    In each method, `spelled` is the header's name with its quotes or angle brackets.
    """

    def __init__(self, find: FindHeader) -> None:
        self._find = cache(find)
        self.by_path: dict[str, File] = {}
        # The key has the includer's path as well as its number, because all source files
        # have the number 0, and each may find a different header.
        self._searches: dict[tuple[str, int, str], tuple[int, str, int, str]] = {}

    @property
    def searches(self) -> HeaderSearches:
        """The searches made so far, in order, with their results."""
        return list(self._searches.values())

    def read(self, includer: File, spelled: str) -> File | None:
        """Return the header that an `#include` finds, or None if it is missing or left out."""
        source = self._find(includer.path, spelled)
        if source is None or source.text == LEFT_OUT:
            return None
        digest = ""  # only the first search that finds a header has its digest
        if source.path not in self.by_path:
            self.by_path[source.path] = File.of(source, len(self.by_path) + 1)
            digest = text_digest(source.text)
        header = self.by_path[source.path]
        self._add_search(includer, spelled, header.number, digest)
        return header

    def is_left_out(self, includer: File, spelled: str) -> bool:
        """Tell whether a header exists, but its text was left out of the package."""
        source = self._find(includer.path, spelled)
        return source is not None and source.text == LEFT_OUT

    def exists(self, includer: File, spelled: str) -> bool:
        """Tell whether a header exists, as `__has_include` does."""
        if self.read(includer, spelled):
            return True
        is_there = self.is_left_out(includer, spelled)
        self._add_search(includer, spelled, ANY_FILE if is_there else _NO_FILE, "")
        return is_there

    def _add_search(self, includer: File, spelled: str, found: int, digest: str) -> None:
        key = includer.path, includer.number, spelled
        self._searches.setdefault(key, (includer.number, spelled, found, digest))
