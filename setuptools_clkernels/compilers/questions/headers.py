"""Keeps the headers that no compiler reads out of a recording.

`#ifndef __OPENCL_VERSION__` often guards the host's own headers, which may be private.
"""

from __future__ import annotations

import codecs
import contextlib
import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from ...project.declarations import pyopencl_headers
from ...project.programs import SourceProgram
from ...project.recordings import MAIN, Recording
from ...runtime.errors import SourceError
from ...runtime.expansion import directives
from ...runtime.source import read_source
from ..clang.conditions import tokens
from ..clang.front_end import FrontEnd
from ..clang.tool import Clang
from ..errors import NoArtifact, NotTried
from ..toolbox import Toolbox
from . import drivers

# What a driver that we have not tested may define.
_OF_OTHER_DEVICES = re.compile(
    r"cl(es)?_[A-Za-z]+_\w+|POCL_\w+|__(x86_64|aarch64|APPLE|gfx\w+)__"
)


def without_unread_headers(recording: Recording, toolbox: Toolbox) -> Recording:
    """Leave out the text of each header that no driver reads.

    Raises SourceError if clang cannot tell which those are.
    """
    private = {
        name
        for name, text in recording.files.items()
        if name != MAIN and text not in _texts_of_pyopencl()
    }
    if not private or not any(map(_may_skip_a_header, recording.files.values())):
        return recording
    try:
        unread = _unread_headers(recording.program("program"), private, toolbox)
    except NoArtifact as error:
        raise SourceError(f"it is open which of its headers are read: {error}") from None
    return recording.with_only(recording.files.keys() - unread)


@cache
def _texts_of_pyopencl() -> set[str | None]:
    """Read pyopencl's headers, which are public and the same for many programs."""
    return set(map(read_source, pyopencl_headers().rglob("*.*")))


def _may_skip_a_header(text: str) -> bool:
    scanned = directives.scan(text)
    depth = -1 if directives.include_guard(scanned) else 0
    for directive in scanned.directives:
        depth += directives.depth_change(directive)
        is_computed = not re.match(r'["<]', directive.rest)
        if directive.name == "include" and (depth > 0 or is_computed):
            return True
    return "__has_include" in scanned.code


def _unread_headers(
    program: SourceProgram, paths: Collection[str], toolbox: Toolbox
) -> set[str]:
    """Return those of `paths` that no driver reads. Raises NoArtifact if clang cannot tell."""
    unread, is_answered = set(paths), False
    with toolbox.scratch() as folder:
        for text in _preprocessed(Clang(toolbox), program, folder):
            labels = map(_unescaped, re.findall(r'(?m)^# 1 "(.*)"', text))
            unread.difference_update(map(program.headers.get, labels))
            is_answered = True
            if not unread:
                break
    if not is_answered:
        raise NotTried("no tested driver takes its options")
    return unread


def _preprocessed(clang: Clang, program: SourceProgram, folder: Path) -> Iterator[str]:
    dialects = drivers.all_for(program.options)
    names = sorted(filter(_OF_OTHER_DEVICES.fullmatch, tokens(program.text)))
    settings = [
        f"#undef {name}\n{line}" for name in names for line in ("", f"#define {name} 1\n")
    ]
    questions = [(dialect, "") for dialect in dialects]
    questions += [(dialect, setting) for dialect in dialects[-1:] for setting in settings]
    for dialect, setting in questions:
        with contextlib.suppress(NotTried):
            yield FrontEnd(clang, program, dialect, folder).preprocessed(setting)


def _unescaped(label: str) -> str:
    """Decode a file's name, in which clang writes each byte past ASCII in octal."""
    return codecs.decode(label, "unicode_escape").encode("latin-1").decode()
