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
        sys.meta_path.insert(0, _ImportHook(action))


def _is_pyopencl(module: object) -> bool:
    program = getattr(module, "Program", None)
    version = getattr(module, "VERSION", None)
    return isinstance(program, type) and isinstance(version, tuple)


def _call_safely(action: "Callable[[], object]") -> None:
    try:
        action()
    except Exception:  # our files may have been uninstalled since this process began
        import logging

        logging.getLogger("clkernels").info("pyopencl is not patched", exc_info=True)


class _ImportHook:
    """An entry of `sys.meta_path` that wraps the loader which another entry finds for pyopencl.

    It stays in that list when it is done, since removing it would make an import in another
    thread skip an entry.
    """

    def __init__(self, action: "Callable[[], object]") -> None:
        self.action = action
        self.is_done = False
        self._is_searching = False

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if self.is_done or self._is_searching:
            return None
        others = [finder for finder in sys.meta_path if finder is not self]
        if name != "pyopencl":
            # An editable install may put its finder first, and would then hide the import.
            sys.meta_path[:] = [self, *others]
            return None
        self._is_searching = True  # one of the others may ask all entries, and so this one
        try:
            for finder in others:
                if hasattr(finder, "find_spec"):
                    spec: Any = finder.find_spec(name, path, target)
                    if spec:
                        spec.loader = spec.loader and _Loader(spec.loader, self)
                        return spec
            return None
        finally:
            self._is_searching = False


class _Loader:
    """Runs pyopencl with its own loader, and then the hook's action."""

    def __init__(self, plain: "Any", hook: _ImportHook) -> None:
        self.plain = plain
        self.hook = hook

    def __getattr__(self, name: str) -> "Any":
        return getattr(vars(self).get("plain"), name)  # `copy.copy` asks before it is set

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = self.plain
        module.__spec__.loader = self.plain
        self.plain.exec_module(module)
        if _is_pyopencl(module) and not self.hook.is_done:
            self.hook.is_done = True
            _call_safely(self.hook.action)
