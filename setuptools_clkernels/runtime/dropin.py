"""A `pyopencl.Program` that finds prebuilt code by content."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pyopencl as cl

from . import origins, seam
from .core.errors import DamagedDataError, SourceError
from .core.opencl import internals
from .core.source.options import parse
from .installed import installed_index
from .shortcuts import Shortcut

if TYPE_CHECKING:
    from .core.source.searches import HeaderSearches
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

    def has_the_headers(own: HeaderSearches) -> bool:
        if not own:
            return True
        from .core.source import searches, sources

        return searches.come_out_the_same(own, sources.search_disk(parse(all_options)[1]))

    shortcut = Shortcut(context, devices, source, all_options)
    with contextlib.suppress(SourceError):
        if taken := shortcut.take(has_the_headers):
            return taken

    from . import prebuilt
    from .core.source import sources
    from .core.store import lookup

    def has_changed(match: lookup.Match) -> str | None:
        is_same = has_the_headers(match.searches)
        return None if is_same else "its headers differ from those that were prebuilt"

    try:
        index = installed_index()
        matches = lookup.by_text(
            index, sources.from_memory(source).text, parse(all_options)[0]
        )
        loaded = prebuilt.load_first(index, matches, shortcut, has_changed)
    except (SourceError, OSError) as error:
        return prebuilt.miss(str(error))
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        return prebuilt.miss(str(error))
    return loaded or prebuilt.miss(
        "no program with this text and these options was prebuilt"
    )
