"""Makes a program self-contained by writing its headers into its text.

No `#if` is evaluated, so the result means the same as the original on every
device. It needs no `-I`, which drivers mishandle for paths with spaces, which
cannot point into a zip, and which some drivers' caches do not look behind.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .. import limits
from ..errors import SourceError
from . import directives
from .computed_includes import Macro, spellings
from .directives import BRANCHES, OPENS, Directive
from .options import Options
from .sources import FindHeader, SourceFile, too_large

MAIN = "source"  # what `#line` calls the joined sources

_HEADER_NAME = re.compile(r'"[^"]+"|<[^>]+>')
_HAS_INCLUDE = re.compile(rf"__has_include\s*\(\s*({_HEADER_NAME.pattern})\s*\)")
_PLACE = re.compile(r'([0-9]{1,10})(?:\s+"(.*)")?')  # the author's own #line
_READS_FILES = ("include", "import", "embed")


class Expansion(NamedTuple):
    text: str
    headers: dict[str, str]  # the name in `#line` -> the header's path
    has_computed_include: bool = False


def join(sources: Sequence[SourceFile]) -> str:
    return "\n".join(source.text for source in sources)


def expand(sources: Sequence[SourceFile], options: Options, find: FindHeader) -> Expansion:
    text = join(sources)
    if len(text) > limits.SOURCE_BYTES:
        raise too_large("the program")
    spliced = directives.splice(text)
    if not any(word in spliced for word in _READS_FILES):
        return Expansion(text.rstrip(), {})
    return _Expander(options, find).run(sources)


def compilable(text: str, options: Options) -> str:
    """An expanded text as every compiler and driver gets it."""
    return f'{options.prelude()}#line 1 "{MAIN}"\n{text}\n\n'


class _Expander:
    def __init__(self, options: Options, find: FindHeader) -> None:
        self.find = find
        self.pieces: list[str] = []
        self.size = 0
        self.labels: dict[str, str] = {}
        self.open_headers: list[str] = []
        # For each open #if, the guarded headers that are surely in by now. Leaving
        # those out keeps a web of guarded headers from growing exponentially.
        self.settled: list[set[str]] = [set()]
        self.macros: dict[str, list[Macro]] = defaultdict(list)
        # Who defines or undefines each macro: a guard has one such file.
        self.setters: dict[str, set[str]] = defaultdict(set)
        # (piece, macro, number of its definition, `#line` to resume with)
        self.changes: list[tuple[int, str, int, str]] = []
        self.tracked: set[str] = set()
        self.conditionally_once: set[str] = set()
        self.has_computed_include = False
        for name, value in options.defines:
            self._define(f"{name} {value}", "", f'\n#line 1 "{MAIN}"\n')

    def run(self, sources: Sequence[SourceFile]) -> Expansion:
        line = 1
        for source in sources:
            self._copy(source, directives.scan(source.text), MAIN, line)
            self._emit("\n")
            line += source.text.count("\n") + 1
        for piece, name, number, resume in self.changes:
            if name in self.tracked:
                self.pieces[piece] = (
                    f"\n#undef __clkernels_{name}"
                    f"\n#define __clkernels_{name} {number}{resume}"
                )
        headers = {label: path for path, label in self.labels.items()}
        text = "".join(self.pieces).rstrip()
        return Expansion(text, headers, self.has_computed_include)

    def _emit(self, text: str) -> None:
        self.size += len(text)
        if self.size > limits.SOURCE_BYTES:
            raise too_large("the program with its headers")
        self.pieces.append(text)

    def _copy(
        self, file: SourceFile, found: list[Directive], label: str, line: int
    ) -> None:
        position = 0
        for directive in found:
            self._emit(file.text[position : directive.start])
            line += file.text.count("\n", position, directive.end)
            position = directive.end
            self._directive(file, directive, line, label)
            if directive.name == "line" and (place := _PLACE.fullmatch(directive.rest)):
                line, label = int(place[1]) - 1, place[2] or label
        self._emit(file.text[position:])

    def _directive(
        self, file: SourceFile, directive: Directive, line: int, label: str
    ) -> None:
        name, rest = directive.name, directive.rest
        here, resume = f'#line {line} "{label}"\n', f'\n#line {line + 1} "{label}"'
        if name == "include":
            self._include(file.path, rest, here)
            self._emit(resume)
        elif name in ("include_next", "import", "embed"):
            self._emit(f'{here}#error "#{name} is not supported: use #include"')
        elif (name, rest) == ("pragma", "once"):
            if file.path in self.conditionally_once:
                self._emit(f"#define {self._once_macro(file.path)}")
        elif re.search(r"__has_(include|embed)\w*\s*\(", rest):
            self._emit(f"#{name} {self._answer_has_include(file.path, rest)}{resume}")
        else:
            self._emit(file.text[directive.start : directive.end])

        if name == "define":
            self._define(rest, file.path, resume)
        elif name == "undef":
            self.setters[rest].add("")
            self._note_change(rest, 0, resume)
        elif name in OPENS:
            self.settled.append(set())
        elif name in (*BRANCHES, "endif") and len(self.settled) > 1:
            self.settled[-1:] = [] if name == "endif" else [set()]
            self._emit(resume)  # a skipped branch skips its #line too

    def _define(self, definition: str, path: str, resume: str) -> None:
        macro = Macro.parse(definition)
        known = self.macros[macro.name]
        if macro not in known:
            known.append(macro)
        self.setters[macro.name].add(path)
        self._note_change(macro.name, known.index(macro) + 1, resume)

    def _note_change(self, name: str, number: int, resume: str) -> None:
        self.changes.append((len(self.pieces), name, number, resume))
        self._emit("")

    def _answer_has_include(self, includer: str, text: str) -> str:
        text = _HAS_INCLUDE.sub(
            lambda found: "1" if self.find(includer, found[1]) else "0", text
        )
        if re.search(r"__has_(include|embed)\w*\s*\(", text):
            raise SourceError(f"give __has_include a literal header name: {text}")
        return text

    def _include(self, includer: str, argument: str, here: str) -> None:
        if literal := _HEADER_NAME.match(argument):
            self._inline(includer, literal[0], here)
            return
        self.has_computed_include = True
        self._emit("#if 0")
        for choice, spelled in list(spellings(argument, self.macros)):
            if _HEADER_NAME.fullmatch(spelled):
                self.tracked.update(choice)
                tests = (f"__clkernels_{name} == {n}" for name, n in choice.items())
                self._emit(f"\n#elif {' && '.join(tests)}\n")
                self.settled.append(set())
                self._inline(includer, spelled, here)
                self.settled.pop()
        self._emit(f'\n#else\n{here}#error "this macro names no header"\n#endif')

    def _inline(self, includer: str, spelled: str, here: str) -> None:
        # Faults become #error, since the directive may be in a skipped branch.
        name = re.sub(r'["\\]', "/", spelled[1:-1])
        header = self.find(includer, spelled)
        if header is None:
            self._emit(
                f"{here}#error \"'{name}' file not found: "
                'correct the name, or add its folder to include-dirs"'
            )
            return
        path = header.path
        found = directives.scan(header.text)
        guard = directives.include_guard(header.text, found)
        once = directives.depths_of_pragma_once(found)
        guarded = 0 in once or (guard is not None and self.setters[guard] <= {path})
        if guarded and any(path in scope for scope in self.settled):
            return
        if self.open_headers.count(path) > 2:
            self._emit(f"{here}#error \"'{name}' includes itself: give it a guard\"")
            return
        if len(self.open_headers) >= limits.INCLUDE_DEPTH:
            raise SourceError(
                f"{path} is nested past the limit of {limits.INCLUDE_DEPTH} includes"
            )
        if path not in self.labels:
            taken = name == MAIN or name in self.labels.values()
            self.labels[path] = f"{name}~{len(self.labels)}" if taken else name
        self.settled[-1].add(path)
        self.open_headers.append(path)
        self._write_header(header, found, once=once, guard=guard if guarded else None)
        self.open_headers.pop()

    def _write_header(
        self,
        header: SourceFile,
        found: list[Directive],
        *,
        once: set[int],
        guard: str | None,
    ) -> None:
        label = self.labels[header.path]
        if once:
            macro = self._once_macro(header.path)
            self._emit(f"#ifndef {macro}\n")
            if 0 in once:
                self._emit(f"#define {macro}\n")
            else:
                self.conditionally_once.add(header.path)
        self._emit(f'#line 1 "{label}"\n')
        # A guard is no condition: what it wraps is in, now or from before.
        self._copy(header, found[1:-1] if guard else found, label, 1)
        self._emit("\n\n#endif" if once else "\n")

    def _once_macro(self, path: str) -> str:
        return f"__clkernels_once_{list(self.labels).index(path)}"
