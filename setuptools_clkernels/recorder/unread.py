"""Keeps the headers that no compiler reads out of a recording."""

from __future__ import annotations

import re
from functools import cache

from ..compilers import NoArtifact, Toolbox
from ..compilers.questions.headers import unread_headers
from ..project.declarations import pyopencl_headers
from ..project.recordings import MAIN, Recording
from ..runtime.errors import SourceError
from ..runtime.expansion import directives
from ..runtime.source import read_source


def without_unread_headers(recording: Recording, toolbox: Toolbox) -> Recording:
    """Raises SourceError if clang cannot tell which those are."""
    own = {
        name
        for name, text in recording.files.items()
        if name != MAIN and text not in _texts_of_pyopencl()
    }
    if not own or not any(map(_may_skip_a_header, recording.files.values())):
        return recording
    try:
        unread = unread_headers(recording.program("program"), own, toolbox)
    except NoArtifact as error:
        raise SourceError(f"it is open which of its headers are read: {error}") from None
    return recording.with_only(recording.files.keys() - unread)


@cache
def _texts_of_pyopencl() -> set[str | None]:
    """They are public, and the same for many programs."""
    return set(map(read_source, pyopencl_headers().rglob("*.*")))


def _may_skip_a_header(text: str) -> bool:
    found = directives.scan(text)
    depth = -1 if directives.include_guard(found) else 0
    for directive in found.directives:
        depth += directives.depth_change(directive)
        is_computed = not re.match(r'["<]', directive.rest)
        if directive.name == "include" and (depth > 0 or is_computed):
            return True
    return "__has_include" in found.code
