"""Builds a declared kernel: from an artifact if one fits, else from its sources."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from . import prebuilt
from .errors import DamagedDataError, SourceError
from .opencl import driver
from .opencl.driver import Handle
from .origins import Origin
from .source import includes, sources
from .source.identity import content_key
from .source.options import Options, parse
from .source.sources import SourceFile
from .store.entries import PYOPENCL_HEADERS, Declaration
from .store.index import Index

if TYPE_CHECKING:
    import pyopencl as cl


def build(
    index: Index, name: str, options: Options, context: cl.Context
) -> tuple[Handle, Origin]:
    declaration = index.declaration(name)
    try:
        handle, found = _from_artifact(index, declaration, options, context)
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        handle, found = prebuilt.miss(str(error))
    prebuilt.settle(name, found)
    if handle is None:
        text = _stored_text(index, declaration, options)
        text = text or _expanded_text(index, declaration, options)
        handle = driver.handle_of(driver.build_source(context, text, options))
    return handle, found


def _from_artifact(
    index: Index, declaration: Declaration, options: Options, context: cl.Context
) -> tuple[Handle | None, Origin]:
    try:
        added, _ = parse(driver.effective_options(context, None))
    except SourceError as error:
        return prebuilt.miss(f"pyopencl adds build options, and {error}")
    options = options.overridden_by(added)
    if options.signature not in declaration.variants:
        return prebuilt.miss("these defines and options were not prebuilt")
    record = index.program(declaration.variants[options.signature])
    if index.project:
        text = _expanded_text(index, declaration, options)
        if content_key(text, options) != record.key:
            return prebuilt.miss("the sources have changed since the editable install")
    return prebuilt.Attempt(index, record, context, list(context.devices)).load_best()


def _stored_text(index: Index, declaration: Declaration, options: Options) -> str | None:
    """What the build expanded. Large headers take milliseconds to expand again."""
    if not index.project and (record := declaration.variants.get(options.signature)):
        with contextlib.suppress(DamagedDataError):  # the files can still serve
            return index.read(index.program(record).text).decode()
    return None


def _expanded_text(index: Index, declaration: Declaration, options: Options) -> str:
    def read(path: str) -> str | None:
        if index.project and not path.startswith(PYOPENCL_HEADERS):
            return sources.read_source(Path(index.project, path))
        stored = declaration.files.get(path)
        return index.read(stored).decode() if stored else None

    files = []
    for path in declaration.sources:
        if (text := read(path)) is None:
            raise SourceError(f"{path} is gone from {index.project}; reinstall")
        files.append(SourceFile(path, text))
    find = sources.search(declaration.include_dirs, read)
    return includes.expand(files, options, find).text
