"""Removes from a recording the headers that no OpenCL compiler reads.

Programs often include the host's own headers inside `#ifndef __OPENCL_VERSION__`.
Those headers may be private, so they must not end up in a package.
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

# Macros that an untested driver may define.
_MACRO_OF_OTHER_DEVICES = re.compile(
    r"cl(es)?_[A-Za-z]+_\w+|POCL_\w+|__(x86_64|aarch64|APPLE|gfx\w+)__"
)
# The line marker that the preprocessor prints at the start of a file.
_START_OF_FILE = re.compile(r'(?m)^# 1 "(.*)"')


def without_unread_headers(recording: Recording, toolbox: Toolbox) -> Recording:
    """Return the recording without the text of the headers that no driver reads.

    Raises SourceError if clang cannot tell which headers those are.
    """
    private = {
        name
        for name, text in recording.files.items()
        if name != MAIN and text not in _pyopencl_header_texts()
    }
    if not private or not any(map(_may_skip_a_header, recording.files.values())):
        return recording
    try:
        unread = _unread_headers(recording.program("program"), private, toolbox)
    except NoArtifact as error:
        raise SourceError(f"cannot tell which of its headers are read: {error}") from None
    return recording.with_only(recording.files.keys() - unread)


@cache
def _pyopencl_header_texts() -> set[str | None]:
    """Read pyopencl's headers. They are public, so a recording may always keep them."""
    return set(map(read_source, pyopencl_headers().rglob("*.*")))


def _may_skip_a_header(text: str) -> bool:
    """Tell whether a text names a header that the preprocessor might not read."""
    scanned = directives.scan(text)
    # An include guard does not count as a condition.
    depth = -1 if directives.include_guard(scanned) else 0
    for directive in scanned.directives:
        depth += directives.depth_change(directive)
        is_computed = not directive.rest.startswith(('"', "<"))
        if directive.name == "include" and (depth > 0 or is_computed):
            return True
    return "__has_include" in scanned.code


def _unread_headers(
    program: SourceProgram, paths: Collection[str], toolbox: Toolbox
) -> set[str]:
    """Return those of `paths` that no driver reads. Raises NoArtifact if clang cannot tell."""
    unread = set(paths)
    is_answered = False
    with toolbox.scratch() as folder:
        for text in _preprocessed_for_each_driver(Clang(toolbox), program, folder):
            is_answered = True
            labels = map(_unescaped, _START_OF_FILE.findall(text))
            unread.difference_update(map(program.headers.get, labels))
            if not unread:
                break
    if not is_answered:
        raise NotTried("no tested driver accepts its options")
    return unread


def _preprocessed_for_each_driver(
    clang: Clang, program: SourceProgram, folder: Path
) -> Iterator[str]:
    """Yield the program as each driver would preprocess it.

    To imitate untested drivers, each of their macros is also turned off and on in turn.
    """
    dialects = drivers.all_for(program.options)
    if not dialects:
        return
    runs = [(dialect, "") for dialect in dialects]
    widest = dialects[-1]
    for name in sorted(filter(_MACRO_OF_OTHER_DEVICES.fullmatch, tokens(program.text))):
        runs.append((widest, f"#undef {name}\n"))
        runs.append((widest, f"#undef {name}\n#define {name} 1\n"))
    for dialect, settings in runs:
        with contextlib.suppress(NotTried):
            yield FrontEnd(clang, program, dialect, folder).preprocessed(settings)


def _unescaped(label: str) -> str:
    """Decode a file name in a line marker, where clang writes non-ASCII bytes in octal."""
    return codecs.decode(label, "unicode_escape").encode("latin-1").decode()
