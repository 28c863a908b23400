"""A declared kernel's text: from the store, or from the checkout that it was built in."""

from __future__ import annotations

import posixpath
from pathlib import Path

from ..errors import SourceError
from ..source import includes, sources
from ..source.options import Options
from ..source.sources import SourceFile
from .entries import PYOPENCL_HEADERS, Declaration
from .index import Index


def expanded_text(index: Index, declaration: Declaration, options: Options) -> str:
    links = sources.Links()

    def is_on_disk(path: str) -> bool:
        return bool(index.project) and not path.startswith(PYOPENCL_HEADERS)

    def locate(path: str) -> str | None:
        if is_on_disk(path):
            return links.locate(Path(str(index.project), path))
        return declaration.links.get(path, posixpath.normpath(path))

    def read(path: str) -> str | None:
        if is_on_disk(path):
            return sources.read_source(Path(str(index.project), path))
        stored = declaration.files.get(path)
        return index.read(stored).decode() if stored else None

    files = []
    for path in declaration.sources:
        if (text := read(path)) is None:
            raise SourceError(f"{path} is gone from {index.project}; build again")
        files.append(SourceFile(path, text))
    find = sources.search(declaration.include_dirs, read, locate)
    return includes.expand(files, options, find).text
