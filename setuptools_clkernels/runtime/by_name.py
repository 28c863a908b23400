"""The way in by name: loads a declared kernel, and keeps it for later calls."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import deque
from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from . import building, driver, internals, loading, names
from .errors import (
    NO_DEVICE_REMEDY,
    ClKernelsError,
    DamagedDataError,
    NoDeviceError,
    SourceError,
    UnknownKernelError,
)
from .find import is_listed
from .installed import installed_index, remedy_for_damage
from .options import DefineValue, Options, from_defines, parse
from .shared import ORIGIN_ATTRIBUTE, Origin, shared


class _Built:
    """A built program, which lives as long as a context, a program or a kernel holds it."""

    def __init__(
        self, program: cl.Program, origin: Origin, has_declared_defines: bool
    ) -> None:
        self.program = program
        self.origin = origin
        self.has_declared_defines = has_declared_defines


# The references are weak, so that this table keeps no context alive.
_built: WeakValueDictionary[tuple[object, ...], _Built] = WeakValueDictionary()
# The attributes by which the caller's objects hold a `_Built`.
_HELD = "_clkernels_holds"
_RECENTLY_HELD = "_clkernels_recent"
# Undeclared defines may follow the user's data, so a context holds only this many.
_MOST_RECENT = 32
_creating_context = threading.Lock()


def load_program(
    name: str, context: cl.Context | None, defines: Mapping[str, DefineValue]
) -> cl.Program:
    """Return a declared program. It is built once for each context."""
    try:
        _check_is_declared(name)
        given = from_defines(defines)
        resolved = names.resolve(installed_index(), name, given)
        context = context_or_default(context)
        settings = map(os.environ.get, ("CLKERNELS_FORMATS", "PYOPENCL_BUILD_OPTIONS"))
        key = context.int_ptr, name, resolved.text_key, resolved.options, *settings
        if (built := _built.get(key)) is None:
            built = _built[key] = _build(name, resolved, context)
    except DamagedDataError as error:
        raise DamagedDataError(f"{error}. {remedy_for_damage()}.") from None
    _let_context_hold(context, built)
    return _new_program(built)


def create_kernel(program: cl.Program, name: str, entry: str | None) -> cl.Kernel:
    """Create a kernel of the program that was declared as `name`, as `load_kernel` says."""
    functions = [function for function in program.kernel_names.split(";") if function]
    if not entry:
        entry = functions[0] if len(functions) == 1 else name
    if entry not in functions:
        raise UnknownKernelError(
            f"The program {name!r} has no kernel {entry!r}."
            f"{_suggestions(entry, functions)} Pass one as `entry`."
        )
    kernel = cl.Kernel(program, entry)
    for attribute in (ORIGIN_ATTRIBUTE, _HELD):
        vars(kernel)[attribute] = vars(program)[attribute]
    return kernel


def context_or_default(context: object) -> cl.Context:
    """Return the caller's context after checking its type, or this package's own for None."""
    if context is None:
        with _creating_context:
            return _default_context()
    if not isinstance(context, cl.Context):
        raise TypeError(
            f"`context` must be a pyopencl.Context, not {type(context).__name__}. "
            "Give a queue's `.context`, and macros as `defines=`."
        )
    return context


@cache
def _default_context() -> cl.Context:
    try:
        return cl.create_some_context(interactive=False)
    except (cl.Error, RuntimeError) as error:
        choice = os.environ.get("PYOPENCL_CTX")
        advice = f"Check PYOPENCL_CTX, which is {choice!r}." if choice else NO_DEVICE_REMEDY
        raise NoDeviceError(f"No OpenCL device can be used ({error}). {advice}") from None


def _check_is_declared(name: str) -> None:
    declared = installed_index().declarations
    if name not in declared:
        raise UnknownKernelError(
            f"No kernel is declared as {name!r}.{_suggestions(name, declared)} "
            "To add one, list it in [tool.clkernels.kernels] and rebuild the package."
        )


def _build(name: str, resolved: names.Resolved, context: cl.Context) -> _Built:
    """Build a declared program from this package's code if some fits, and else from its text."""
    index = installed_index()
    has_declared_defines = is_listed(index, resolved.text, resolved.options)
    try:
        added, _folders = parse(internals.effective_options(context, None))
    except SourceError as error:
        wanted = resolved
        program = None
        origin = Origin.of_a_miss(f"pyopencl adds build options, and {error}")
    else:
        # pyopencl adds options to every build, and those may choose other headers too.
        wanted = names.resolve(index, name, resolved.options.overridden_by(added))
        program, origin = loading.load(
            wanted.text, wanted.options, context, context.devices
        )
    if program is None and index.declaration(name).text_key not in ("", resolved.text_key):
        origin = Origin.of_a_miss("its source has changed since it was built")

    for watcher in shared.watchers:
        watcher.declared(str(__package__), name, resolved.options, origin)
    if program is None:
        # This leaves out the added options, since pyopencl adds them itself.
        program, origin = _build_text(
            name, wanted.read(), resolved.options, context, origin
        )
    building.log_choice(name, origin)
    internals.detach_from_context(program, context)
    return _Built(program, origin, has_declared_defines)


def _build_text(
    name: str, text: str, options: Options, context: cl.Context, miss: Origin
) -> tuple[cl.Program, Origin]:
    """Build a text for which this package has no code, for the reasons in `miss`.

    An installed pack may have some code. Otherwise pyopencl builds the text.
    """

    def build_from_source(*given: Any) -> None:
        building.check_source_is_allowed(name, miss)
        program.build(*given)  # if that is patched, it does not search again

    others = [finder for finder in shared.finders if finder is not loading.finder]
    with driver.source_program(context, text, options) as program:
        arguments = building.Arguments(options.arguments(), None, driver.cache_dir(options))
        origin = building.build(program, arguments, build_from_source, others)
    if origin is None or origin.format == "source":
        return program, miss
    return program, origin


def _let_context_hold(context: cl.Context, built: _Built) -> None:
    if built.has_declared_defines:
        vars(context).setdefault(_HELD, set()).add(built)
        return
    recent = vars(context).setdefault(_RECENTLY_HELD, deque(maxlen=_MOST_RECENT))
    # The IndexError comes if another thread changes the deque meanwhile.
    with contextlib.suppress(ValueError, IndexError):
        recent.remove(built)
    recent.append(built)


def _new_program(built: _Built) -> cl.Program:
    """Return a new Program that shares the built code."""
    program = cl.Program.__new__(cl.Program)
    internals.share_code(built.program, program)
    building.remember_origin(program, built.origin)
    vars(program)[_HELD] = built
    vars(program)["build"] = partial(_skip_build, built)
    return program


def _skip_build(
    built: _Built, options: object = None, *_others: object, **_named: object
) -> cl.Program:
    """Stand in for `build` on a loaded program, whose shared code must not be rebuilt."""
    if options:
        raise ClKernelsError("This program is built. Give load_program other `defines`.")
    return _new_program(built)


def _suggestions(asked: str, known: Collection[str]) -> str:
    """Return the sentences that list the known names, and the one closest to `asked`."""
    from difflib import get_close_matches  # it would add 1 ms to every start

    close = get_close_matches(asked, known, 1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(sorted(known)[:12]) + (", ..." if len(known) > 12 else "")
    return f"{guess} It has: {listed or 'none'}."
