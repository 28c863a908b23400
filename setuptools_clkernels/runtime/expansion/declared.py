"""Expands a declared kernel: from the files in the store, or from those of a checkout."""

from __future__ import annotations

import posixpath
from pathlib import Path

from ..errors import SourceError
from ..options import Options
from ..source import Links, SourceFile, read_source, search
from ..store import Declaration, Index
from .headers import LEFT_OUT
from .includes import expand

PYOPENCL_HEADERS = "<pyopencl>"  # stands for that folder in a declaration's paths


def expanded_text(
    index: Index, declaration: Declaration, options: Options, project: Path | None = None
) -> str:
    """Return the kernel's text with its headers, as they are in `project` if that is given."""
    links = Links()

    def locate(path: str) -> str | None:
        if project and not path.startswith(PYOPENCL_HEADERS):
            return links.locate(project / path)
        return declaration.links.get(path, posixpath.normpath(path))

    def read(path: str) -> str | None:
        if project and not path.startswith(PYOPENCL_HEADERS):
            return LEFT_OUT if path in left_out else read_source(project / path)
        stored = declaration.files.get(path)
        return index.read_text(stored) if stored else None

    left_out = {locate(path) for path in declaration.left_out}
    files = []
    for path in declaration.sources:
        if (text := read(path)) is None:
            raise SourceError(f"{path} is gone from {project}; build again")
        files.append(SourceFile(path, text))
    return expand(files, options, search(declaration.include_dirs, read, locate)).text
