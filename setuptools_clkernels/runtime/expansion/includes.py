"""Makes a program self-contained by writing its headers into its text.

No `#if` is evaluated, so the result means the same as the original on every device.

The result needs no `-I` option. That option has three problems: drivers mishandle paths
with spaces, it cannot point into a zip file, and some drivers' caches do not notice when
a header changes.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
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
from .computed_includes import INCLUDE_DEPTH, UNDEFINED, Macro, possible_expansions
from .directives import BRANCHES, OPENS, Directive
from .headers import File, Headers

_HEADER_NAME = r'"[^"]+"|<[^>]+>'
_ASKS_FOR_A_FILE = r"__has_(?:include|embed)(?:_next)?\s*\("
_HAS_NAMED_INCLUDE = r'__has_include\s*\(\s*("[^"]+"|<[^<>]+>)\s*\)'
# `#line 7 "name"`, or its short form `# 7 "name"`. The name is optional.
_LINE_DIRECTIVE = r'(?:line )?([0-9]{1,10})\s*(?:"(.*)"[\s0-9]*)?'
_WORDS_THAT_READ_FILES = ("include", "import", "embed")

# The limit on further copies of guarded headers: this many bytes,
_REPEATED_BYTES = 256 * 1024
# plus this many times the size of all headers.
_REPEATS = 16
# A header may include itself, but is taken to be endless once this many copies are open.
_MOST_OPEN_COPIES = 3


class Expansion(NamedTuple):
    """A program's text with its headers written in."""

    text: str
    headers: dict[str, str]  # the path of each header, by its name in `#line`
    computed_includes: Sequence[str] = ()  # the argument of each `#include MACRO`
    searches: HeaderSearches = ()


def join(sources: Sequence[SourceFile]) -> str:
    """Return the texts of a program's source files as one text."""
    return "\n".join(source.text for source in sources)


def expand(sources: Sequence[SourceFile], options: Options, find: FindHeader) -> Expansion:
    """Join the source files, and write their headers into the text.

    The result preprocesses to the same code as the original. Raises SourceError if that
    is impossible, or if the program exceeds a limit.
    """
    text = join(sources)
    if len(text) > SOURCE_BYTES:
        raise too_large("the program")
    joined_lines = spliced(text)
    if not any(word in joined_lines for word in _WORDS_THAT_READ_FILES):
        return Expansion(text.rstrip(), {})
    files = [File.of(source) for source in sources]
    headers = Headers(find)
    try:
        return _Inliner(options, headers).run(files)
    except _TooRepetitiveError:
        return _Sharer(options, headers).run(files)


def reached_files(
    text: str, options: Options, find: FindHeader
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Find all headers that a text includes, directly or through other headers.

    Returns two dicts, both keyed by path. The first has each file's text. The second maps
    the header names that each file spells to the paths found. The path of `text` itself is
    the empty string. Raises SourceError as `expand` does.
    """
    texts = {"": text}
    included: dict[str, dict[str, str]] = {}

    def find_and_keep(includer: str, spelled: str) -> SourceFile | None:
        header = find(includer, spelled)
        if header:
            if Path(spelled[1:-1]).is_absolute():
                raise SourceError("it includes a header by an absolute path")
            texts[header.path] = header.text
            included.setdefault(includer, {})[spelled] = header.path
        return header

    expand([SourceFile("", text)], options, find_and_keep)
    return texts, included


def _is_fallback(directive: Directive) -> bool:
    """Tell whether a directive defines a stand-in for an operator such as `__has_include`.

    Programs write `#define __has_include(x) 0` for compilers that lack the operator.
    """
    return directive.name == "define" and directive.rest.startswith("__has_")


class _TooRepetitiveError(Exception):
    """Guarded headers include each other inside `#if`, and need too many copies."""


class _MacroChange(NamedTuple):
    """A `#define`, an `#undef` or a `-D` option, which an `#include MACRO` may depend on."""

    piece: int  # the index of the empty piece of output that follows the change
    name: str
    number: int  # of the new definition, or UNDEFINED
    next_line: str  # the `#line` that restores the line number after an insertion


class _Inliner:
    """Writes a copy of a header in place of each `#include`.

    `#line` directives keep each line's number and file name as they were. A *label* is the
    file name that they give a header.
    """

    def __init__(self, options: Options, headers: Headers) -> None:
        self.headers = headers
        self.pieces: list[str] = []  # the output
        self.size = 0  # of the output
        self.distinct_size = 0  # of the headers, each counted once
        self.repeated_size = 0  # of the further copies of guarded headers

        self.labels: dict[str, str] = {}  # by path
        self.paths: dict[str, str] = {}  # by label
        self.once_macros: dict[str, str] = {}  # by path; they replace `#pragma once`
        self.open_headers: list[str] = []
        # The headers that every device has included by now. Guarded ones need no further
        # copy, which keeps the output small when many headers include each other.
        self.surely_included: set[str] = set()
        # For each open branch of an `#if`, the headers that it added to that set.
        self.scopes: list[list[str]] = [[]]

        self.definitions: dict[str, list[Macro]] = defaultdict(list)  # by macro name
        self.definition_numbers: dict[Macro, int] = {}
        # The files that define each macro, with "" for an option or an `#undef`.
        # An include guard is trusted only if its own header is the only one.
        self.setters: dict[str, set[str]] = defaultdict(set)
        self.changes: list[_MacroChange] = []
        self.computed_includes: list[str] = []
        self.macros_that_name_headers: set[str] = set()

        self.uses_pop_macro = False
        self.loses_line_numbers = False
        self.has_macro_with_line = False  # whether the body of some macro has `__LINE__`

        self.option_values = " ".join(value for _, value in options.defines)
        for name, value in options.defines:
            self._define(f"{name} {value}", "", f'\n#line 1 "{MAIN_NAME}"\n')

    def run(self, sources: Sequence[File]) -> Expansion:
        """Expand the source files of one program."""
        self._write_program(sources)
        self._mark_macro_changes()
        self._refuse_unsupported([*sources, *self.headers.by_path.values()])
        text = "".join(self.pieces).rstrip()
        return Expansion(text, self.paths, self.computed_includes, self.headers.searches)

    def _write_program(self, sources: Sequence[File]) -> None:
        line = 1
        for source in sources:
            if "pop_macro" in source.scan.code + self.option_values:
                self.uses_pop_macro = True
            self._copy(source, source.scan.directives, MAIN_NAME, line)
            self._emit("\n")
            line += source.text.count("\n") + 1

    def _mark_macro_changes(self) -> None:
        """Make the output track which definition applies, for macros that name headers.

        `__clkernels_<name>` holds the number of the definition. `_include_computed` tests it.
        """
        for piece, name, number, next_line in self.changes:
            if name in self.macros_that_name_headers:
                self.pieces[piece] = (
                    f"\n#undef __clkernels_{name}"
                    f"\n#define __clkernels_{name} {number}{next_line}"
                )

    def _refuse_unsupported(self, files: Sequence[File]) -> None:
        """Raise SourceError if writing the headers in could change the program's meaning."""
        code = " ".join([self.option_values, *(file.scan.code for file in files)])
        if self.labels and "__INCLUDE_LEVEL__" in code:
            raise SourceError("__INCLUDE_LEVEL__ is not supported; use a macro of your own")
        if "_Pragma" in code and '"once"' in code:
            raise SourceError('_Pragma("once") is not supported; use #pragma once')
        if self.uses_pop_macro and self.computed_includes:
            raise SourceError("pop_macro and #include MACRO are not supported together")
        if self.loses_line_numbers and ("__LINE__" in code or "__FILE__" in code):
            raise SourceError(
                "__LINE__ and __FILE__ are not supported in a program that has a #line inside "
                "#if, a #line with a macro, or a __has_include that spans several lines"
            )

    def _emit(self, text: str) -> None:
        self.size += len(text)
        if self.size > SOURCE_BYTES:
            raise too_large("the program with its headers")
        self.pieces.append(text)

    def _copy(self, file: File, directives: list[Directive], label: str, line: int) -> None:
        """Copy a file to the output, rewriting `directives`. Its first line is number `line`."""
        position = 0
        added_ifs: list[int] = []  # for each open `#if`, how many we opened inside it
        for directive in directives:
            self._emit(file.text[position : directive.start])
            line += file.text.count("\n", position, directive.start)
            if directive.name in OPENS:
                added_ifs.append(0)
            elif directive.name == "endif" and added_ifs:
                self._emit("#endif\n" * added_ifs.pop())
            elif directive.name == "elif" and added_ifs and self._may_read_line(directive):
                # A `#line` in the branch before would be skipped along with that branch.
                # So the `#elif` continues a new `#if`, which comes after a `#line`.
                self._emit(f'#else\n#line {max(line - 1, 1)} "{label}"\n#if 0\n')
                added_ifs[-1] += 1
            line += file.text.count("\n", directive.start, directive.end)
            position = directive.end

            this_line = f'#line {line} "{label}"\n'
            next_line = f'\n#line {line + 1} "{label}"'
            self._write_directive(file, directive, this_line, next_line)
            self._track_directive(file, directive, next_line)

            if directive.name == "line" or directive.name.isdecimal():
                given = re.fullmatch(_LINE_DIRECTIVE, f"{directive.name} {directive.rest}")
                if added_ifs or not given:
                    self.loses_line_numbers = True
                if given:
                    line = int(given[1]) - 1
                    label = given[2] or label
        self._emit(file.text[position:])

    def _may_read_line(self, condition: Directive) -> bool:
        """Tell whether a condition may use `__LINE__`, directly or through a macro."""
        return self.has_macro_with_line or "__LINE__" in condition.rest

    def _write_directive(
        self, file: File, directive: Directive, this_line: str, next_line: str
    ) -> None:
        """Write a directive to the output, or its replacement if it has to do with files.

        `this_line` and `next_line` are `#line` directives for the directive's own line and
        for the line after it.
        """
        name, rest, start, end = directive
        if name == "include":
            self._include(file, rest, this_line)
            self._emit(next_line)
        elif name in ("include_next", "import", "embed"):
            error = f'#error "#{name} is not supported: use #include"'
            self._emit(f"{this_line}{error}{next_line}")
        elif name == "pragma" and rest == "once":
            is_header = file.number != 0
            if is_header and not file.is_always_once:
                self._emit(f"#define {self.once_macros[file.path]}")
            self._emit("\n" * file.text.count("\n", start, end))
        elif re.search(_ASKS_FOR_A_FILE, rest) and not _is_fallback(directive):
            if "\n" in file.text[start:end]:
                self.loses_line_numbers = True
            self._emit(f"#{name} {self._answer_has_include(file, rest)}{next_line}")
        else:
            self._emit(file.text[start:end])

    def _track_directive(self, file: File, directive: Directive, next_line: str) -> None:
        """Update the known macros and the open `#if` branches after a directive."""
        name = directive.name
        if name == "define":
            self._define(directive.rest, file.path, next_line)
        elif name == "undef":
            self.setters[directive.rest].add("")
            self._note_change(directive.rest, UNDEFINED, next_line)
        elif name in OPENS:
            self.scopes.append([])
        elif (name in BRANCHES or name == "endif") and len(self.scopes) > 1:
            self._leave_scope()
            if name != "endif":
                self.scopes.append([])
            self._emit(next_line)  # a `#line` in a skipped branch has no effect

    def _leave_scope(self) -> None:
        """End a branch of an `#if`. Some devices may not have included its headers."""
        self.surely_included.difference_update(self.scopes.pop())

    def _define(self, definition: str, path: str, next_line: str) -> None:
        """Remember a macro definition from the file `path`."""
        macro = Macro.parse(definition)
        if "__LINE__" in macro.body:
            self.has_macro_with_line = True
        number = self.definition_numbers.get(macro)
        if number is None:
            self.definitions[macro.name].append(macro)
            number = len(self.definitions[macro.name])
            self.definition_numbers[macro] = number
        self.setters[macro.name].add(path)
        self._note_change(macro.name, number, next_line)

    def _note_change(self, name: str, number: int, next_line: str) -> None:
        """Reserve an empty piece of output, which `_mark_macro_changes` may fill later."""
        self.changes.append(_MacroChange(len(self.pieces), name, number, next_line))
        self.pieces.append("")

    def _answer_has_include(self, includer: File, text: str) -> str:
        """Replace each `__has_include(...)` in a directive's text with 1 or 0."""

        def answer(question: re.Match[str]) -> str:
            return "1" if self.headers.exists(includer, question[1]) else "0"

        text = re.sub(_HAS_NAMED_INCLUDE, answer, text)
        if re.search(_ASKS_FOR_A_FILE, text):
            raise SourceError(f"give __has_include a literal header name: {text:.200}")
        return text

    def _include(self, includer: File, argument: str, this_line: str) -> None:
        if literal := re.match(_HEADER_NAME, argument):
            self._include_named(includer, literal[0], this_line)
        else:
            self._include_computed(includer, argument, this_line)

    def _include_computed(self, includer: File, argument: str, this_line: str) -> None:
        """Replace `#include MACRO` with one `#elif` branch for each header that it can name."""
        self.computed_includes.append(argument)
        self._emit("#if 0")
        # The list is made first, because the headers below add definitions.
        for choice, spelled in list(possible_expansions(argument, self.definitions)):
            if not re.fullmatch(_HEADER_NAME, spelled):
                continue
            self.macros_that_name_headers.update(choice)
            tests = (f"__clkernels_{name} == {number}" for name, number in choice.items())
            self._emit(f"\n#elif {' && '.join(tests)}\n")
            self.scopes.append([])
            self._include_named(includer, spelled, this_line)
            self._leave_scope()
        self._emit(f'\n#else\n{this_line}#error "this macro names no header"\n#endif')

    def _include_named(self, includer: File, spelled: str, this_line: str) -> None:
        """Write the header that is named `spelled`, or an `#error` if it cannot be used."""
        name = spelled[1:-1].replace('"', "/").replace("\\", "/")
        header = self.headers.read(includer, spelled)
        if self.headers.is_left_out(includer, spelled):
            problem = (
                "is left out, since no tested compiler reads it, or since it is outside the "
                "project and its declared folders: move it, or add its folder to include-dirs"
            )
        elif header is None:
            problem = "file not found: correct the name, or add its folder to include-dirs"
        elif not header.is_self_contained:
            problem = "leaves an #if or a comment open, or closes one that it did not open"
        else:
            problem = self._inline(header, name)
        # This is not an exception, because the `#include` may be in a skipped branch.
        if problem:
            self._emit(f"{this_line}#error \"'{name}' {problem}\"")

    def _inline(self, header: File, name: str) -> str:
        """Write a copy of a header if one is needed. Returns a problem, or "" on success."""
        path = header.path
        is_repeat = path in self.labels
        if not is_repeat:
            self._register(header, name)
        is_guarded = self._has_trusted_guard(header)
        if path in self.surely_included and (is_guarded or header.is_always_once):
            return ""
        if is_repeat and (header.guard or header.once_depths):
            self._count_repeat(header)
        if self.open_headers.count(path) >= _MOST_OPEN_COPIES:
            return "includes itself: give it a guard"
        if len(self.open_headers) >= INCLUDE_DEPTH:
            raise SourceError(
                f"{path} is nested past the limit of {INCLUDE_DEPTH} includes"
            )
        if path not in self.surely_included:
            self.surely_included.add(path)
            self.scopes[-1].append(path)
        directives = header.scan.directives
        if is_guarded:
            # The guard is copied as plain text, and opens no scope. The code inside it is
            # included on every device, either now or by an earlier copy.
            directives = directives[1:-1]
        self.open_headers.append(path)
        self._write_header(header, directives)
        self.open_headers.pop()
        return ""

    def _has_trusted_guard(self, header: File) -> bool:
        """Tell whether a header has an include guard whose macro nothing else can change."""
        if not header.guard or self.uses_pop_macro:
            return False
        return self.setters[header.guard] <= {header.path}

    def _count_repeat(self, header: File) -> None:
        """Count one more copy of a guarded header, and give up if there are too many."""
        self.repeated_size += len(header.text)
        if self.repeated_size > _REPEATED_BYTES + _REPEATS * self.distinct_size:
            raise _TooRepetitiveError

    def _register(self, header: File, name: str) -> None:
        """Give a new header a unique label, and a macro to replace its `#pragma once`."""
        number = len(self.labels)
        is_taken = name == MAIN_NAME or name in self.paths
        label = f"{name}~{number}" if is_taken else name
        self.labels[header.path] = label
        self.paths[label] = header.path
        self.once_macros[header.path] = f"__clkernels_once_{number}"
        self.distinct_size += len(header.text)
        if "pop_macro" in header.scan.code:
            self.uses_pop_macro = True

    def _write_header(self, header: File, directives: list[Directive]) -> None:
        """Copy a header to the output, inside an include guard if it has `#pragma once`."""
        label = self.labels[header.path]
        if header.once_depths:
            once_macro = self.once_macros[header.path]
            self._emit(f"#ifndef {once_macro}\n")
            if header.is_always_once:
                self._emit(f"#define {once_macro}\n")
        self._emit(f'#line 1 "{label}"\n')
        self._copy(header, directives, label, 1)
        self._emit("\n\n#endif" if header.once_depths else "\n")


class _Sharer(_Inliner):
    """Writes each header only once, for programs in which copies would take too much room.

    Each header becomes a branch of an `#if` at the end of the text. To reach a header, the
    text sets `__clkernels_header` to the header's number, and includes itself.
    """

    def __init__(self, options: Options, headers: Headers) -> None:
        super().__init__(options, headers)
        self.reached: list[File] = []

    def _write_program(self, sources: Sequence[File]) -> None:
        self._emit(f'{SHARED_START}#else\n#line 1 "{MAIN_NAME}"\n')
        super()._write_program(sources)
        self._emit("\n#endif\n#ifdef __clkernels_header\n#if 0")
        for header in self.reached:  # the list grows as headers include others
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
            self._register(header, name)
            self.reached.append(header)
        self._emit(f"#define __clkernels_header {header.number}\n#include {OWN_FILE}")
        return ""
