"""Finds the headers that a compiler reads, among those that a program names.

`#ifndef __OPENCL_VERSION__` often guards the host's own headers, which may be private.
"""

from __future__ import annotations

import codecs
import contextlib
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ...project.programs import SourceProgram
from ..base import NotTried
from ..clang.conditions import tokens
from ..clang.front_end import FrontEnd
from ..clang.tool import Clang
from ..toolbox import Toolbox
from . import drivers

# What a driver that we have not tested may define.
_OF_OTHER_DEVICES = re.compile(
    r"cl(es)?_[A-Za-z]+_\w+|POCL_\w+|__(x86_64|aarch64|APPLE|gfx\w+)__"
)


def unread_headers(
    program: SourceProgram, paths: Collection[str], toolbox: Toolbox
) -> set[str]:
    """Those of `paths` that no driver reads. Raises NoArtifact if clang cannot tell."""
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
    """clang writes each byte past ASCII in octal."""
    return codecs.decode(label, "unicode_escape").encode("latin-1").decode()
