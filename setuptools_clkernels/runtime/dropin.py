"""A `pyopencl.Program` that finds prebuilt code by content."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import pyopencl as cl

from . import prebuilt, seam
from .core.errors import DamagedDataError, SourceError
from .core.opencl import internals
from .core.source import searches, sources
from .core.source.options import parse
from .core.store import lookup
from .installed import installed_index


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
            partial(prebuilt.announce, "Program"),
        )
        return self

    def __hash__(self) -> int:
        internals.creator(self)()
        # pyopencl hashes the OpenCL program, which `build` may replace.
        first: int = vars(self).setdefault("_clkernels_hash", hash(self.int_ptr))
        return first


def find(
    context: cl.Context, source: str | bytes, all_options: str, devices: Sequence[cl.Device]
) -> prebuilt.Loaded:
    """This package's code for a program, or None and why there is none."""

    def has_changed(match: lookup.Match) -> str | None:
        is_same = searches.come_out_the_same(match.searches, sources.search_disk(folders))
        return None if is_same else "its headers differ from those that were prebuilt"

    try:
        index = installed_index()
        options, folders = parse(all_options)
        matches = lookup.by_text(index, sources.from_memory(source).text, options)
        loaded = prebuilt.load_first(index, matches, context, devices, has_changed)
    except (SourceError, OSError) as error:
        return prebuilt.miss(str(error))
    except DamagedDataError as error:
        prebuilt.warn_of_damage(error)
        return prebuilt.miss(str(error))
    return loaded or prebuilt.miss(
        "no program with this text and these options was prebuilt"
    )
