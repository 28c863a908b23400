"""Where all the loaders of a process meet, and the recorder with them.

Each package has a copy of the loader, perhaps of another release, so what they share is
a module under a fixed name. A release that changes its fields or their meaning must take
another name.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Protocol

    import pyopencl as cl

    from .core.source.options import Options
    from .origins import Origin

    # Takes a context, a text, all of its options and the devices to build for. Gives a
    # built program or None, and its origin.
    Finder = Callable[
        [cl.Context, str | bytes, str, Sequence[cl.Device]],
        tuple[cl.Program | None, Origin],
    ]

    class Watcher(Protocol):
        def before_build(self, program: cl.Program, options: Any) -> Any:
            """The options to go on with. The program is not built yet."""

        def substitute(self, program: cl.Program) -> cl.Program | None:
            """A built program to use for one that the driver refused, if there is to be one."""

        def after_build(
            self, program: cl.Program, found: Origin | None, seconds: float
        ) -> None:
            """`found` is None if the build raised."""

        def declared(self, loader: str, name: str, options: Options, found: Origin) -> None:
            """A kernel was asked for by name. If it needs source, a build follows."""

    class Shared(Protocol):
        finders: list[Finder]
        watchers: list[Watcher]
        origins: dict[int, Origin]  # by OpenCL handle: a kernel can outlive its Program
        is_patched: bool
        is_reporting: bool


_NAME = "_clkernels_shared_1"
_own = ModuleType(_NAME)
vars(_own).update(finders=[], watchers=[], origins={}, is_patched=False, is_reporting=False)
shared = cast("Shared", sys.modules.setdefault(_NAME, _own))
