"""Keeps the paths of the recording machine out of a recording, and so out of wheels."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from ..runtime.comments import code_of, comment_spans
from ..runtime.errors import SourceError
from ..runtime.expansion.directives import LITERAL
from ..runtime.folders import FOLDER_IN_A_LINE, FOLDER_MARK, without_folders
from .recordings import Recording

# The start of an absolute path with at least two names. `(a + b)/n/m` is none.
_PATH = re.compile(
    r"(?:(?<![\w.)\]/\\*>])|(?<=file://)|(?<=\\[nt]))"
    r"(?:[A-Za-z]:[\\/]{1,2}\w[\w .~-]{0,255}[\\/]|(?P<top>/[A-Za-z_][\w.-]*)/[\w.~]"
    r"|\\{2,4}[A-Za-z][\w.-]+\\{1,2}\w\w)"
)
_READS_FILE_NAME = re.compile(r"__(?:BASE_)?FILE__|__builtin_FILE")


def without_paths(recording: Recording, private: Collection[Path] = ()) -> Recording:
    """Take the folders out of the absolute paths in a recording's comments and `#line`s.

    Raises SourceError if a path is part of what the program means, as in a string or in a
    define. `private` has folders of this machine, if that is where the text was written.
    """
    texts = recording.files.values()
    values = [value for _, value in recording.options.defines]
    has_line = any(re.search(FOLDER_IN_A_LINE, text) for text in texts)
    if has_line and any(map(_READS_FILE_NAME.search, [*texts, *values])):
        raise SourceError("it holds an absolute path, and uses __FILE__")
    if has_line or any(map(_has_path_in_a_comment, texts)):
        files = {name: without_folders(text) for name, text in recording.files.items()}
        recording = replace(recording, files=files)
    if path := _remaining_path(recording.files.values(), values, private):
        raise SourceError(f"its code holds an absolute path, which starts with {path}")
    return recording


def _has_path_in_a_comment(text: str) -> bool:
    if FOLDER_MARK in text:  # an earlier release marked it, and may have missed something
        return True
    if not _PATH.search(text):
        return False
    return any(_PATH.search(text[start:end]) for start, end in comment_spans(text))


def _remaining_path(
    texts: Iterable[str], define_values: Iterable[str], private: Collection[Path]
) -> str | None:
    """Return the start of an absolute path that is in a string, a define or other code."""
    prose = list(define_values)
    for text in texts:
        paths = list(_PATH.finditer(text))
        if paths:
            prose += re.findall(LITERAL, code_of(text)[0])
        # Outside a string, `a /b/c` is more likely a division, unless /b exists here.
        for path in paths if private else ():
            if path["top"] and os.path.isdir(path["top"]):  # noqa: PTH112  (it never raises)
                return path[0]
        for folder in private:
            if len(folder.parts) > 2 and (str(folder) in text or folder.as_posix() in text):
                return str(folder)
    return next((path[0] for path in map(_PATH.search, prose) if path), None)
