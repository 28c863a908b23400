"""Makes a program self-contained by writing its headers into its text.

No `#if` is evaluated, so the result means the same as the original on every
device. It needs no `-I`, which drivers mishandle for paths with spaces, which
cannot point into a zip, and which some drivers' caches do not look behind.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..comments import spliced
from ..errors import SourceError
from ..options import Options
from ..source import (
    MAIN_NAME,
    OWN_FILE,
    SHARED_START,
    SOURCE_BYTES,
    FindHeader,
    HeaderSearches,
    SourceFile,
    too_large,
)
from .computed_includes import INCLUDE_DEPTH, Macro, spellings
from .directives import BRANCHES, OPENS, Directive
from .headers import File, Headers

_HEADER_NAME = r'"[^"]+"|<[^>]+>'
_ASKS_FOR_A_FILE = r"__has_(?:include|embed)(?:_next)?\s*\("
_READS_FILES = ("include", "import", "embed")
# Guarded headers may be repeated by this much, and by this many times their size.
_REPEATED_BYTES, _REPEATS = 256 * 1024, 16


class Expansion(NamedTuple):
    text: str
    headers: dict[str, str]  # the name in `#line` -> the header's path
    computed_includes: Sequence[str] = ()  # what follows each `#include` that takes a macro
    searches: HeaderSearches = ()


def join(sources: Sequence[SourceFile]) -> str:
    return "\n".join(source.text for source in sources)


def expand(sources: Sequence[SourceFile], options: Options, find: FindHeader) -> Expansion:
    """Write one text that preprocesses as the joined `sources` do with their headers.

    Raises SourceError past a limit, or where no such text can be made.
    """
    text = join(sources)
    if len(text) > SOURCE_BYTES:
        raise too_large("the program")
    joined_lines = spliced(text)
    if not any(word in joined_lines for word in _READS_FILES):
        return Expansion(text.rstrip(), {})
    files, headers = [File.of(source) for source in sources], Headers(find)
    try:
        return _Inliner(options, headers).run(files)
    except _TooRepetitiveError:
        return _Sharer(options, headers).run(files)


def reached_files(
    text: str, options: Options, find: FindHeader
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Return the texts by path, and for each path what each of its includes finds.

    `text` itself has the empty path. Raises SourceError as `expand` does.
    """
    texts = {"": text}
    included: dict[str, dict[str, str]] = {}

    def noting(includer: str, spelled: str) -> SourceFile | None:
        if header := find(includer, spelled):
            if Path(spelled[1:-1]).is_absolute():
                raise SourceError("it includes a header by an absolute path")
            texts[header.path] = header.text
            included.setdefault(includer, {})[spelled] = header.path
        return header

    expand([SourceFile("", text)], options, noting)
    return texts, included


def _is_fallback(directive: Directive) -> bool:
    """Tell whether a directive defines `__has_include` or its like.

    Such as `#define __has_include(x) 0`, for compilers that lack the operator.
    """
    return directive.name == "define" and directive.rest.startswith("__has_")


class _TooRepetitiveError(Exception):
    """Guarded headers include each other under conditions, so copies multiply."""


class _Inliner:
    """Writes a copy of a header in place of each `#include`."""

    def __init__(self, options: Options, headers: Headers) -> None:
        self.headers = headers
        self.pieces: list[str] = []
        self.size = self.distinct_size = self.repeated_size = 0
        self.labels: dict[str, tuple[str, int]] = {}  # path -> its label and its number
        self.paths: dict[str, str] = {}  # the reverse
        self.open_headers: list[str] = []
        # The guarded headers that are surely in by now, and those that each open #if
        # added. Leaving them out keeps a web of guarded headers small.
        self.surely_included: set[str] = set()
        self.scopes: list[list[str]] = [[]]
        self.macros: dict[str, list[Macro]] = defaultdict(list)
        self.numbers: dict[Macro, int] = {}
        # Who defines or undefines each macro: a guard has one such file.
        self.setters: dict[str, set[str]] = defaultdict(set)
        # (piece, macro, number of its definition, `#line` to resume with)
        self.changes: list[tuple[int, str, int, str]] = []
        self.tracked: set[str] = set()
        self.computed_includes: list[str] = []
        self.restores_macros = self.loses_lines = False
        self.macro_reads_line = False
        self.defines = " ".join(value for _, value in options.defines)
        for name, value in options.defines:
            self._define(f"{name} {value}", "", f'\n#line 1 "{MAIN_NAME}"\n')

    def run(self, sources: Sequence[File]) -> Expansion:
        self._write_program(sources)
        for piece, name, number, resume in self.changes:
            if name in self.tracked:
                self.pieces[piece] = (
                    f"\n#undef __clkernels_{name}"
                    f"\n#define __clkernels_{name} {number}{resume}"
                )
        self._check([*sources, *self.headers.by_path.values()])
        text = "".join(self.pieces).rstrip()
        return Expansion(text, self.paths, self.computed_includes, self.headers.searches)

    def _write_program(self, sources: Sequence[File]) -> None:
        line = 1
        for source in sources:
            self.restores_macros |= "pop_macro" in source.scan.code + self.defines
            self._copy(source, source.scan.directives, MAIN_NAME, line)
            self._emit("\n")
            line += source.text.count("\n") + 1

    def _check(self, files: Sequence[File]) -> None:
        """Refuse what could tell that the headers were written in."""
        code = " ".join([self.defines, *(file.scan.code for file in files)])
        if self.labels and "__INCLUDE_LEVEL__" in code:
            raise SourceError("__INCLUDE_LEVEL__ is not supported; use a macro of your own")
        if "_Pragma" in code and '"once"' in code:
            raise SourceError('_Pragma("once") is not supported; use #pragma once')
        if self.restores_macros and self.computed_includes:
            raise SourceError("pop_macro and #include MACRO are not supported together")
        if self.loses_lines and ("__LINE__" in code or "__FILE__" in code):
            raise SourceError(
                "__LINE__ and __FILE__ are not supported together with a #line that "
                "stands within #if or takes a macro, or a __has_include of several lines"
            )

    def _emit(self, text: str) -> None:
        self.size += len(text)
        if self.size > SOURCE_BYTES:
            raise too_large("the program with its headers")
        self.pieces.append(text)

    def _copy(
        self, file: File, its_directives: list[Directive], label: str, line: int
    ) -> None:
        position = 0
        nested: list[int] = []  # for each open #if, how many more were opened for it here
        for directive in its_directives:
            self._emit(file.text[position : directive.start])
            line += file.text.count("\n", position, directive.start)
            if directive.name in OPENS:
                nested.append(0)
            elif directive.name == "endif" and nested:
                self._emit("#endif\n" * nested.pop())
            elif directive.name == "elif" and nested and self._may_read_line(directive):
                # The skipped branch before it skips its #line too.
                self._emit(f'#else\n#line {max(line - 1, 1)} "{label}"\n#if 0\n')
                nested[-1] += 1
            line += file.text.count("\n", directive.start, directive.end)
            position = directive.end
            self._directive(file, directive, line, label)
            if directive.name == "line" or directive.name.isdecimal():
                given = f"{directive.name} {directive.rest}"
                place = re.fullmatch(
                    r'(?:line )?([0-9]{1,10})\s*(?:"(.*)"[\s0-9]*)?', given
                )
                self.loses_lines |= bool(nested) or not place
                if place:
                    line, label = int(place[1]) - 1, place[2] or label
        self._emit(file.text[position:])

    def _may_read_line(self, condition: Directive) -> bool:
        return self.macro_reads_line or "__LINE__" in condition.rest

    def _directive(self, file: File, directive: Directive, line: int, label: str) -> None:
        name, rest = directive.name, directive.rest
        here, resume = f'#line {line} "{label}"\n', f'\n#line {line + 1} "{label}"'
        if name == "include":
            self._include(file, rest, here)
            self._emit(resume)
        elif name in ("include_next", "import", "embed"):
            self._emit(f'{here}#error "#{name} is not supported: use #include"{resume}')
        elif (name, rest) == ("pragma", "once"):
            if file.number and 0 not in file.once:
                self._emit(f"#define {self._once_macro(file)}")
            self._emit("\n" * file.text.count("\n", directive.start, directive.end))
        elif re.search(_ASKS_FOR_A_FILE, rest) and not _is_fallback(directive):
            self.loses_lines |= "\n" in file.text[directive.start : directive.end]
            self._emit(f"#{name} {self._answer_has_include(file, rest)}{resume}")
        else:
            self._emit(file.text[directive.start : directive.end])

        if name == "define":
            self._define(rest, file.path, resume)
        elif name == "undef":
            self.setters[rest].add("")
            self._note_change(rest, 0, resume)
        elif name in OPENS:
            self.scopes.append([])
        elif name in (*BRANCHES, "endif") and len(self.scopes) > 1:
            self._leave_scope()
            if name != "endif":
                self.scopes.append([])
            self._emit(resume)  # a skipped branch skips its #line too

    def _leave_scope(self) -> None:
        self.surely_included.difference_update(self.scopes.pop())

    def _define(self, definition: str, path: str, resume: str) -> None:
        macro = Macro.parse(definition)
        self.macro_reads_line |= "__LINE__" in macro.body
        if macro not in self.numbers:
            self.macros[macro.name].append(macro)
            self.numbers[macro] = len(self.macros[macro.name])
        self.setters[macro.name].add(path)
        self._note_change(macro.name, self.numbers[macro], resume)

    def _note_change(self, name: str, number: int, resume: str) -> None:
        self.changes.append((len(self.pieces), name, number, resume))
        self._emit("")

    def _answer_has_include(self, includer: File, text: str) -> str:
        text = re.sub(
            r'__has_include\s*\(\s*("[^"]+"|<[^<>]+>)\s*\)',
            lambda match: "1" if self.headers.exists(includer, match[1]) else "0",
            text,
        )
        if re.search(_ASKS_FOR_A_FILE, text):
            raise SourceError(f"give __has_include a literal header name: {text:.200}")
        return text

    def _include(self, includer: File, argument: str, here: str) -> None:
        if literal := re.match(_HEADER_NAME, argument):
            self._include_named(includer, literal[0], here)
            return
        self.computed_includes.append(argument)
        self._emit("#if 0")
        for choice, spelled in list(spellings(argument, self.macros)):
            if re.fullmatch(_HEADER_NAME, spelled):
                self.tracked.update(choice)
                tests = (f"__clkernels_{name} == {n}" for name, n in choice.items())
                self._emit(f"\n#elif {' && '.join(tests)}\n")
                self.scopes.append([])
                self._include_named(includer, spelled, here)
                self._leave_scope()
        self._emit(f'\n#else\n{here}#error "this macro names no header"\n#endif')

    def _include_named(self, includer: File, spelled: str, here: str) -> None:
        name = spelled[1:-1].replace('"', "/").replace("\\", "/")
        header = self.headers.read(includer, spelled)
        if self.headers.is_left_out(includer, spelled):
            fault = (
                "is left out, since no tested compiler reads it, or since it is outside the "
                "project and its declared folders: move it, or add its folder to include-dirs"
            )
        elif header is None:
            fault = "file not found: correct the name, or add its folder to include-dirs"
        elif not header.is_self_contained:
            fault = "leaves an #if or a comment open, or closes one that it did not open"
        else:
            fault = self._inline(header, name)
        # Not an exception, since the directive may be in a skipped branch.
        if fault:
            self._emit(f"{here}#error \"'{name}' {fault}\"")

    def _inline(self, header: File, name: str) -> str:
        """Write the header here, or say what is wrong with it."""
        path, guard = header.path, header.guard
        if not (is_known := path in self.labels):
            self._label(header, name)
        if guard and (self.restores_macros or not self.setters[guard] <= {path}):
            guard = None
        if path in self.surely_included and (guard or 0 in header.once):
            return ""
        if is_known and (header.guard or header.once):
            self.repeated_size += len(header.text)
            if self.repeated_size > _REPEATED_BYTES + _REPEATS * self.distinct_size:
                raise _TooRepetitiveError
        if self.open_headers.count(path) > 2:
            return "includes itself: give it a guard"
        if len(self.open_headers) >= INCLUDE_DEPTH:
            raise SourceError(
                f"{path} is nested past the limit of {INCLUDE_DEPTH} includes"
            )
        if path not in self.surely_included:
            self.surely_included.add(path)
            self.scopes[-1].append(path)
        self.open_headers.append(path)
        # A guard is no condition: what it wraps is in, now or from before.
        its_directives = header.scan.directives
        self._write_header(header, its_directives[1:-1] if guard else its_directives)
        self.open_headers.pop()
        return ""

    def _label(self, header: File, name: str) -> None:
        is_taken = name == MAIN_NAME or name in self.paths
        label = f"{name}~{len(self.labels)}" if is_taken else name
        self.labels[header.path] = label, len(self.labels)
        self.paths[label] = header.path
        self.distinct_size += len(header.text)
        self.restores_macros |= "pop_macro" in header.scan.code

    def _write_header(self, header: File, its_directives: list[Directive]) -> None:
        label, _ = self.labels[header.path]
        if header.once:
            self._emit(f"#ifndef {self._once_macro(header)}\n")
            if 0 in header.once:
                self._emit(f"#define {self._once_macro(header)}\n")
        self._emit(f'#line 1 "{label}"\n')
        self._copy(header, its_directives, label, 1)
        self._emit("\n\n#endif" if header.once else "\n")

    def _once_macro(self, header: File) -> str:
        return f"__clkernels_once_{self.labels[header.path][1]}"


class _Sharer(_Inliner):
    """Writes each header once, as a branch that the text reaches by including itself."""

    def __init__(self, options: Options, headers: Headers) -> None:
        super().__init__(options, headers)
        self.reached: list[File] = []

    def _write_program(self, sources: Sequence[File]) -> None:
        self._emit(f'{SHARED_START}#else\n#line 1 "{MAIN_NAME}"\n')
        super()._write_program(sources)
        self._emit("\n#endif\n#ifdef __clkernels_header\n#if 0")
        for header in self.reached:  # it grows meanwhile
            self._emit(f"\n#elif __clkernels_header == {header.number}\n")
            self._emit("#undef __clkernels_header\n")
            self._write_header(header, header.scan.directives)
        self._emit("\n#endif\n#endif")
        if self.computed_includes:
            raise SourceError(
                "its headers include each other too often to use #include MACRO as well; "
                "name the headers in #if branches instead"
            )

    def _inline(self, header: File, name: str) -> str:
        if header.path not in self.labels:
            self._label(header, name)
            self.reached.append(header)
        self._emit(f"#define __clkernels_header {header.number}\n#include {OWN_FILE}")
        return ""
