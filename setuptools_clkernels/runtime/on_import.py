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
    """Call `action` once pyopencl is imported: now, later or never. A mock does not count.

    An action that fails is logged, and leaves pyopencl as it is.
    """
    # Another thread may be halfway through pyopencl, and an import waits for that.
    if sys.modules.get("pyopencl") and _is_pyopencl(__import__("pyopencl")):
        _call_safely(action)
    else:
        sys.meta_path.insert(0, _Finder(action))


def _is_pyopencl(module: object) -> bool:
    program, version = (getattr(module, name, None) for name in ("Program", "VERSION"))
    return isinstance(program, type) and isinstance(version, tuple)


def _call_safely(action: "Callable[[], object]") -> None:
    try:
        action()
    except Exception:  # our files may have been uninstalled since this process began
        import logging

        logging.getLogger("clkernels").info("pyopencl is not patched", exc_info=True)


class _Finder:
    """Finds pyopencl as the finders behind it do, and wraps its loader.

    It stays in `sys.meta_path` when it is done: its removal would make an import in
    another thread skip a finder.
    """

    def __init__(self, action: "Callable[[], object]") -> None:
        self.action = action
        self.is_waiting = True

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "pyopencl" or not self.is_waiting or self not in sys.meta_path:
            return None
        # Another import hook may ask every finder, and so this one again.
        self.is_waiting = False
        try:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if hasattr(finder, "find_spec"):
                    spec: Any = finder.find_spec(name, path, target)
                    if spec:
                        spec.loader = spec.loader and _Loader(spec.loader, self)
                        return spec
            return None
        finally:
            self.is_waiting = True


class _Loader:
    """Runs pyopencl with its own loader, and then the finder's action."""

    def __init__(self, plain: "Any", finder: _Finder) -> None:
        self.plain, self.finder = plain, finder

    def __getattr__(self, name: str) -> "Any":
        return getattr(vars(self).get("plain"), name)  # a copy has none at first

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.plain
        self.plain.exec_module(module)
        if _is_pyopencl(module) and self.finder.is_waiting:
            self.finder.is_waiting = False
            _call_safely(self.finder.action)
