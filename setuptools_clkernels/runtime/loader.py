"""`load_kernel` and `load_program`."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import deque
from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from . import origins
from .core.errors import (
    NO_DEVICE_REMEDY,
    ClKernelsError,
    DamagedDataError,
    NoDeviceError,
    SourceError,
    UnknownKernelError,
)
from .core.opencl import internals
from .core.source.options import DefineValue, Options, from_defines
from .installed import IS_FROZEN, installed_index, remedy
from .origins import Origin
from .shortcuts import Shortcut

if TYPE_CHECKING:
    import pyopencl as cl

    from .warming.run import Warmed


class _Built:
    def __init__(
        self, program: cl.Program, origin: Origin, context: cl.Context, *, is_declared: bool
    ) -> None:
        self.program, self.origin = program, origin
        self.is_declared = is_declared  # with these very defines
        internals.release_context(program, context)


# A program is built once for as long as the caller's context, program or kernel
# object holds it. The loader's own reference is weak, so no context is kept alive.
_built: WeakValueDictionary[tuple[object, ...], _Built] = WeakValueDictionary()
_HOLDS = "_clkernels_holds"
# Other defines than the declared ones may follow the user's data, and so have no end.
_RECENT, _MOST_RECENT = "_clkernels_recent", 32
_creating_context = threading.Lock()


def default_context() -> cl.Context:
    """The context that is used when none is given. PYOPENCL_CTX picks its device.

    It is made once for each package. Raises NoDeviceError if there is no device.
    """
    with _creating_context:
        return _default_context()


def warm(
    context: cl.Context | None = None, *, jobs: int | None = None, for_image: bool = False
) -> Warmed:
    """Build, with the user's own driver, each program that has no native code for it.

    `context` defaults to `default_context()`, and `jobs` to one process for each core.
    `for_image`: the entries are also to serve under another Linux kernel. Returns the
    counts, with each program that failed. Raises ClKernelsError if the cache cannot be
    written. What was built until then, or until an interruption, is kept.
    """
    from .core.opencl.devices import describe
    from .warming.run import warm_index

    if IS_FROZEN:
        raise ClKernelsError("warm starts Python, which a frozen application lacks")
    devices = list(map(describe, _checked(context).devices))
    return warm_index(installed_index(), devices, jobs, for_image)


def load_program(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, DefineValue] | None = None,
) -> cl.Program:
    """The built program that `[tool.clkernels.kernels]` declares as `name`.

    `context` defaults to `default_context()`, and `defines` override the declared ones.
    It comes from prebuilt code where some fits, and from source otherwise: `origin`
    tells which. Raises UnknownKernelError, or pyopencl's error from a source build.
    """
    try:
        return _wrap(_build(name, context, defines or {}))
    except DamagedDataError as error:
        raise DamagedDataError(f"{error}. {remedy()}.") from None


def load_kernel(
    name: str,
    context: cl.Context | None = None,
    *,
    defines: Mapping[str, DefineValue] | None = None,
    entry: str | None = None,
) -> cl.Kernel:
    """A new Kernel of the program that `load_program` gives for the same arguments.

    It is the kernel function `entry`, else the one called `name`, else the only one.
    Raises UnknownKernelError if there is no such function.
    """
    import pyopencl as cl

    program = load_program(name, context, defines=defines)
    entries = [entry for entry in program.kernel_names.split(";") if entry]
    if entry is None and name not in entries and len(entries) == 1:
        entry = entries[0]
    if (entry or name) not in entries:
        raise UnknownKernelError(
            f"The program {name!r} has no kernel {entry or name!r}."
            f"{_choices(entry or name, entries)} Pass one as `entry`."
        )
    kernel = cl.Kernel(program, entry or name)
    vars(kernel).update({key: vars(program)[key] for key in (origins.ATTRIBUTE, _HOLDS)})
    return kernel


def _checked(context: object) -> cl.Context:
    import pyopencl as cl

    if not isinstance(context, cl.Context | None):
        raise TypeError(
            f"`context` must be a pyopencl.Context, not {type(context).__name__}. "
            "Give a queue's `.context`, and macros as `defines=`."
        )
    return default_context() if context is None else context


def _wrap(
    built: _Built, options: object = None, *_devices: object, **_named: object
) -> cl.Program:
    """A Program for the shared code. Also its `build`, which must not build again."""
    import pyopencl as cl

    if options:
        raise ClKernelsError("This program is built. Give load_program other `defines`.")
    program = cl.Program.__new__(cl.Program)
    internals.share(built.program, program)
    origins.remember(program, built.origin)
    vars(program).update({_HOLDS: built, "build": partial(_wrap, built)})
    return program


def _build(
    name: str, context: cl.Context | None, defines: Mapping[str, DefineValue]
) -> _Built:
    given = from_defines(defines)
    try:
        context = _checked(context)
    except NoDeviceError:
        _declared_options(name)  # a wrong name is the caller's to mend, so it comes first
        raise
    settings = os.environ.get("CLKERNELS_FORMATS"), _added_options(context)
    key = context.int_ptr, name, settings
    if (built := _built.get((*key, given))) is None:
        shortcut = Shortcut(context, context.devices, (name, settings, given))
        program, found = shortcut.take() or (None, None)
        if program and found:
            origins.announce(name, found)
            built = _Built(program, found, context, is_declared=not defines)
        else:
            built = _choose(name, given, shortcut, key)
        _built[(*key, given)] = built
    _hold(built, context)
    return built


def _added_options(context: cl.Context) -> str:
    """By PYOPENCL_BUILD_OPTIONS, for one, or `pyopencl.enable_debugging`."""
    try:
        return internals.effective_options(context, None)
    except SourceError as error:  # nothing prebuilt is used then
        return f"{error} {os.environ.get('PYOPENCL_BUILD_OPTIONS')}"


def _choose(
    name: str, given: Options, shortcut: Shortcut, key: tuple[object, ...]
) -> _Built:
    from . import declared

    options, index = _declared_options(name).overridden_by(given), installed_index()
    # Defines that repeat the declared ones make no other program.
    if (built := _built.get((*key, options))) is None:
        is_declared = options.signature in index.declaration(name).variants
        made = declared.build(index, name, options, shortcut)
        built = _built[(*key, options)] = _Built(
            *made, shortcut.context, is_declared=is_declared
        )
    return built


def _declared_options(name: str) -> Options:
    index = installed_index()
    if name not in index.kernels:
        raise UnknownKernelError(
            f"No kernel is declared as {name!r}.{_choices(name, index.kernels)} "
            "To add one, list it in [tool.clkernels.kernels] and rebuild the package."
        )
    return index.declaration(name).options


def _hold(built: _Built, context: cl.Context) -> None:
    if built.is_declared:
        vars(context).setdefault(_HOLDS, set()).add(built)
        return
    recent = vars(context).setdefault(_RECENT, deque(maxlen=_MOST_RECENT))
    with contextlib.suppress(ValueError, IndexError):  # the second from another thread
        recent.remove(built)
    recent.append(built)


@cache
def _default_context() -> cl.Context:
    import pyopencl as cl

    try:
        return cl.create_some_context(interactive=False)
    except (cl.Error, RuntimeError) as error:
        choice = os.environ.get("PYOPENCL_CTX")
        remedy = f"Check PYOPENCL_CTX, which is {choice!r}." if choice else NO_DEVICE_REMEDY
        raise NoDeviceError(f"No OpenCL device can be used ({error}). {remedy}") from None


def _choices(asked: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    close = "".join(f" Did you mean {n!r}?" for n in get_close_matches(asked, known, 1))
    listed = ", ".join(sorted(known)[:12]) + (", ..." if len(known) > 12 else "")
    return f"{close} It has: {listed or 'none'}."
