# Written by `clkernels init`. Commit it, and do not edit it.
# fmt: off
"""Builds OpenCL programs from source. A prebuilt wheel has a loader in its place."""

from __future__ import annotations

import functools
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyopencl as cl
    Program = cl.Program

class ClKernelsError(Exception): ...
class DamagedDataWarning(UserWarning): ...
DamagedDataError = NoArtifactError = NoDeviceError = ClKernelsError
SourceError = UnknownKernelError = ClKernelsError

class Origin(NamedTuple):
    format: str = "source"
    target: str | None = None
    passed_over: tuple[tuple[str, str], ...] = ()
    from_driver: bool = True

class _Warmed(NamedTuple):
    built: int
    cached: int
    native: int
    failed: tuple[tuple[str, str], ...]

def origin(built: cl.Program | cl.Kernel) -> Origin:
    return Origin(passed_over=(("prebuilt code", _why),))

def patch_pyopencl() -> None: ...

@functools.lru_cache
def default_context() -> cl.Context:
    import pyopencl
    return pyopencl.create_some_context(interactive=False)

def load_program(name: str, *context: Any, **options: Any) -> cl.Program:
    raise ClKernelsError(_why)

def load_kernel(name: str, *context: Any, **options: Any) -> cl.Kernel:
    raise ClKernelsError(_why)

def warm(*context: Any, **options: Any) -> _Warmed:
    raise ClKernelsError(_why)

def _import_when_asked(name: str) -> Any:
    if name != "Program":
        raise AttributeError(name)
    return importlib.import_module(_source_of_program).Program

_public = ["Program", *(name for name in dir() if name[0] != "_")]
globals().update(__all__=_public, __getattr__=_import_when_asked)
_source_of_program = "pyopencl"
_why = "this package was built without setuptools-clkernels"
if __name__ == "__main__":
    sys.exit(_why)

# In a checkout, take the loader from a development build, or else from the plugin.
_folder = Path(__file__).absolute().parent
_is_installed = any(_folder.parents[__name__.count(".")].glob("*.dist-info"))
if "__path__" in globals() and sys.version_info >= (3, 10) and not _is_installed:
    _why = "this checkout is not built: run `pip install -e .`"
    if (_folder / ".built/public.py").exists():
        globals()["__path__"].append(str(_folder / ".built"))
    elif importlib.util.find_spec("setuptools_clkernels"):
        importlib.import_module("setuptools_clkernels.hooks.checkout").serve(__name__)
    if len(globals()["__path__"]) > 1:
        _source_of_program = f"{__name__}.public"
        _loader = importlib.import_module(_source_of_program)
        globals().update({name: getattr(_loader, name) for name in _loader.__all__})
