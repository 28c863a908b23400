"""`patch_pyopencl`, and how a pack switches itself on."""

from __future__ import annotations

import contextlib
import functools

from .core.errors import DamagedDataError
from .installed import installed_index
from .waiting import when_imported


@functools.cache
def patch_pyopencl() -> None:
    """Let every `pyopencl.Program` of this process find this package's prebuilt code.

    It takes effect when pyopencl is imported, or at once if it has been, and does nothing
    where pyopencl is absent or a mock. It reaches the programs that pyopencl's own arrays
    and algorithms build. A miss always builds from source, since the program may be
    another package's.
    """
    when_imported(_join)


def start_pack() -> None:
    """Once pyopencl is imported. A pack is asked about all builds, so it gets ready now."""
    from . import prebuilt  # noqa: F401

    patch_pyopencl()
    with contextlib.suppress(DamagedDataError):  # a build warns of that
        installed_index()


def _join() -> None:
    from . import dropin, seam

    seam.add_finder(dropin.find)
