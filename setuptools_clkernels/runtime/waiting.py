"""Waits for pyopencl to be imported, without importing it.

A pack and the recorder run a copy of this file as every Python starts, so it imports
nothing that is not there already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def when_imported(action: "Callable[[], object]") -> None:
    """Call `action` once pyopencl is imported: now, later or never. A mock does not count."""
    if _is_pyopencl(sys.modules.get("pyopencl")):
        action()
    else:
        sys.meta_path.insert(0, _Finder(action))


def _is_pyopencl(module: object) -> bool:
    program, version = (getattr(module, name, None) for name in ("Program", "VERSION"))
    return isinstance(program, type) and isinstance(version, tuple)


class _Finder:
    def __init__(self, action: "Callable[[], object]") -> None:
        self.action = action

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "pyopencl":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (
                spec := finder.find_spec(name, path, target)
            ):
                own: Any = spec
                own.loader = own.loader and _Loader(own.loader, self)
                return own
        return None


class _Loader:
    def __init__(self, plain: "Any", finder: _Finder) -> None:
        self.plain, self.finder = plain, finder

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.plain, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.plain
        self.plain.exec_module(module)
        if _is_pyopencl(module) and self.finder in sys.meta_path:
            sys.meta_path.remove(self.finder)
            self.finder.action()
