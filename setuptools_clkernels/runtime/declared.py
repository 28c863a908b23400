"""Builds a declared kernel: from an artifact if one fits, else from its sources."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from . import origins, prebuilt
from .core.errors import DamagedDataError, SourceError
from .core.opencl import driver, internals
from .core.source.options import Options, parse
from .core.store import lookup
from .core.store.entries import Declaration
from .core.store.index import Index
from .core.store.selection import allowed_formats
from .meeting import shared
from .origins import Origin
from .shortcuts import Shortcut

if TYPE_CHECKING:
    import pyopencl as cl


def build(
    index: Index, name: str, options: Options, shortcut: Shortcut
) -> tuple[cl.Program, Origin]:
    declaration = index.declaration(name)
    try:
        program, found = _from_artifact(index, declaration, options, shortcut)
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        shortcut.forgo()
        program, found = prebuilt.miss(str(error))
    for watcher in shared.watchers:  # pyopencl never hears of a declared name
        watcher.declared(str(__package__), name, options, found)
    origins.announce(name, found)
    if program is not None:
        return program, found
    text = _stored_text(index, declaration, options)
    text = text or _expanded_text(index, declaration, options)
    program = driver.build_source(shortcut.context, text, options)
    by_text: Origin = vars(program).get(origins.ATTRIBUTE, found)
    if by_text.format != "source":  # a pack had code for it
        return program, by_text
    if "cache" in allowed_formats():
        shortcut.keep_source_build(found, program)
    return program, found


def _from_artifact(
    index: Index, declaration: Declaration, options: Options, shortcut: Shortcut
) -> prebuilt.Loaded:
    def has_changed(match: lookup.Match) -> str | None:
        if not index.project:
            return None
        from .core.store.freshness import changed_file

        path = changed_file(index.project, declaration.stamps)
        return path and f"{path} has changed since it was built"

    try:
        added, _ = parse(internals.effective_options(shortcut.context, None))
    except SourceError as error:
        return prebuilt.miss(f"pyopencl adds build options, and {error}")
    matches = lookup.by_declaration(index, declaration, options.overridden_by(added))
    loaded = prebuilt.load_first(index, matches, shortcut, has_changed)
    return loaded or prebuilt.miss("these defines and options were not prebuilt")


def _stored_text(index: Index, declaration: Declaration, options: Options) -> str | None:
    """What the build expanded. Large headers take milliseconds to expand again."""
    if not index.project and (record := declaration.variants.get(options.signature)):
        with contextlib.suppress(DamagedDataError):  # the files can still serve
            return index.read(index.program(record).text).decode()
    return None


def _expanded_text(index: Index, declaration: Declaration, options: Options) -> str:
    from .core.store.declared_sources import expanded_text

    return expanded_text(index, declaration, options)
