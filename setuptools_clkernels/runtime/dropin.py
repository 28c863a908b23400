"""A `pyopencl.Program` that finds prebuilt code by content."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pyopencl as cl

from . import origins, seam
from .core.errors import DamagedDataError, SourceError
from .core.opencl import internals
from .installed import installed_index
from .shortcuts import Shortcut

if TYPE_CHECKING:
    from .prebuilt import Loaded


class Program(cl.Program):
    """As `pyopencl.Program`, but `build` uses prebuilt code where that is the same.

    It takes the same arguments and may be subclassed. Where the package has no code for
    this text, these headers, these options and this device, pyopencl builds it.
    """

    __init__ = seam.METHODS["__init__"]
    compile = seam.METHODS["compile"]
    get_info = seam.METHODS["get_info"]
    get_build_info = seam.METHODS["get_build_info"]
    source = seam.METHODS["source"]

    def build(
        self,
        options: str | Iterable[str] | None = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Program:
        """Raises what pyopencl does, or NoArtifactError under CLKERNELS_FORMATS."""
        build_plainly = partial(super().build, cache_dir=cache_dir)
        seam.build(
            self,
            options,
            devices,
            build_plainly,
            find,
            partial(origins.announce, "Program"),
        )
        return self

    def __hash__(self) -> int:
        internals.creator(self)()
        # pyopencl hashes the OpenCL program, which `build` may replace.
        first: int = vars(self).setdefault("_clkernels_hash", hash(self.int_ptr))
        return first


def find(
    context: cl.Context, source: str | bytes, all_options: str, devices: Sequence[cl.Device]
) -> Loaded:
    """This package's code for a program, or None and why there is none."""
    shortcut = Shortcut(context, devices, all_options, source)
    if taken := shortcut.take():
        return taken
    program, found = _choose(source, all_options, shortcut)
    if program is None:
        shortcut.keep(found, None)
    return program, found


def _choose(source: str | bytes, all_options: str, shortcut: Shortcut) -> Loaded:
    from . import prebuilt
    from .core.source import searches, sources
    from .core.source.options import parse
    from .core.store import lookup

    def has_changed(match: lookup.Match) -> str | None:
        search = sources.search_disk(folders, note=shortcut.note_header)
        is_same = searches.come_out_the_same(match.searches, search)
        return None if is_same else "its headers differ from those that were prebuilt"

    try:
        index = installed_index()
        options, folders = parse(all_options)
        matches = lookup.by_text(index, sources.from_memory(source).text, options)
        loaded = prebuilt.load_first(index, matches, shortcut, has_changed)
    except SourceError as error:
        return prebuilt.miss(str(error))
    except OSError as error:
        shortcut.forgo()
        return prebuilt.miss(str(error))
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        shortcut.forgo()
        return prebuilt.miss(str(error))
    return loaded or prebuilt.miss(
        "no program with this text and these options was prebuilt"
    )
