"""Expands a declared kernel, from the files in the store or from those in a checkout."""

from __future__ import annotations

import posixpath
from pathlib import Path

from ..errors import SourceError
from ..options import Options
from ..source import Links, SourceFile, read_source, search
from ..store import Declaration, Index
from .headers import LEFT_OUT
from .includes import expand

# In a declaration's paths, this stands for the folder of pyopencl's headers.
PYOPENCL_HEADERS = "<pyopencl>"


def expanded_text(
    index: Index, declaration: Declaration, options: Options, project: Path | None = None
) -> str:
    """Return the text of a declared kernel, with its headers written in.

    The files come from the store, or from the folder `project` if that is given.
    pyopencl's headers always come from the store.
    """
    links = Links()

    def locate(path: str) -> str | None:
        if project and not path.startswith(PYOPENCL_HEADERS):
            return links.locate(project / path)
        return declaration.links.get(path, posixpath.normpath(path))

    left_out = {locate(path) for path in declaration.left_out}

    def read(path: str) -> str | None:
        if project and not path.startswith(PYOPENCL_HEADERS):
            return LEFT_OUT if path in left_out else read_source(project / path)
        stored = declaration.files.get(path)
        return index.read_text(stored) if stored else None

    files = []
    for path in declaration.sources:
        text = read(path)
        if text is None:
            raise SourceError(f"{path} is gone from {project}; build again")
        files.append(SourceFile(path, text))
    find_header = search(declaration.include_dirs, read, locate)
    return expand(files, options, find_header).text
