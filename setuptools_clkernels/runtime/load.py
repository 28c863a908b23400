"""Takes a name or a text to a built program. Both ways lead through `_load_prebuilt`."""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import pyopencl as cl

from . import driver, patch
from .cache import code_cache
from .choose import Candidate, Request, Text, allowed_formats, candidates
from .errors import (
    NO_DEVICE_REMEDY,
    ClKernelsError,
    DamagedDataError,
    DamagedDataWarning,
    NoArtifactError,
    NoDeviceError,
    RefusedError,
    SourceError,
    UnknownKernelError,
)
from .installed import installed_index, remedy
from .options import DefineValue, Options, from_defines, parse
from .shared import ORIGIN_ATTRIBUTE, Origin, shared
from .source import from_memory, search_disk
from .store import Declaration

if TYPE_CHECKING:
    from .shared import Loaded


def _load_prebuilt(
    request: Request, context: cl.Context, devices: Sequence[cl.Device]
) -> Loaded:
    """Load the best candidate that the driver takes, or give None and why source must serve."""
    try:
        fitting, passed_over = candidates(installed_index(), request)
    except DamagedDataError as error:
        _warn_of_damage(error)
        return None, Origin.missed(str(error))
    for candidate in fitting:
        try:
            program = _hand_to_driver(candidate, request, context, devices)
        except (DamagedDataError, RefusedError) as error:
            if isinstance(error, DamagedDataError):
                _warn_of_damage(error)
            passed_over.append((candidate.target, str(error)))
            continue
        if candidate.format == "native" and driver.was_recompiled(program, devices):
            reason = "the driver recompiled it from the SPIR-V inside"
            passed_over.append((f"the native code of {candidate.target}", reason))
            candidate = candidate._replace(format="spirv")
        return program, candidate.origin(passed_over)
    return None, Origin("source", None, tuple(passed_over))


def _hand_to_driver(
    candidate: Candidate,
    request: Request,
    context: cl.Context,
    devices: Sequence[cl.Device],
) -> cl.Program:
    """Read a candidate's code and build it. Raises DamagedDataError or RefusedError."""
    first, keys = candidate.artifacts[0], candidate.cache_keys
    flags, kernels = first.build_flags, first.kernels
    if candidate.format == "cache":
        assert request.cache
        entries = list(filter(None, map(request.cache.get, keys)))
        if len(entries) < len(keys):
            raise RefusedError("the cache's entry cannot be read")
        # This very driver has created its kernels before, so they need no check.
        return driver.load_binaries(context, devices, entries, flags)
    code = [installed_index().code(a, candidate.slots) for a in candidate.artifacts]
    if candidate.format != "spirv":
        return driver.load_binaries(context, devices, code, flags, kernels)
    program = driver.load_spirv(context, devices, code[0], flags, kernels)
    if request.cache and keys:
        binaries = driver.binaries_of(program, context.devices)
        with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
            for key, binary in zip(keys, binaries, strict=False):
                request.cache.put(key, binary)
    return program


def _request(program: Text | Declaration, options: Options, context: cl.Context) -> Request:
    devices = [driver.describe(device) for device in context.devices]
    usable_cache = code_cache() if shared.may_cache.get() else None
    return Request(program, options, devices, allowed_formats(), usable_cache)


def _warn_of_damage(error: DamagedDataError) -> None:
    message = f"{error}; going on without it. {remedy()}."
    warnings.warn(message, DamagedDataWarning, stacklevel=2)


def _announce(name: str, origin: Origin) -> None:
    """Log a choice. Raises NoArtifactError for a source build that is not allowed."""
    if origin.format == "source" and "source" not in allowed_formats():
        reasons = str(origin).removeprefix("source")
        raise NoArtifactError(
            f"{name}: nothing prebuilt can be used. Add `source` to CLKERNELS_FORMATS, "
            f"or unset it, to build from source.{reasons}"
        )
    patch.log(name, origin)


# The way in by text.


def _find_text(
    context: cl.Context, text: str | bytes, all_options: str, devices: Sequence[cl.Device]
) -> Loaded:
    """Look for a program in this package. `patch.build` takes any error for a miss."""
    options, folders = parse(all_options)
    program = Text(from_memory(text).text, search_disk(folders))
    return _load_prebuilt(_request(program, options, context), context, devices)


def offer_to_pyopencl() -> None:
    """Have every `pyopencl.Program` look in this package before it builds."""
    patch.add_finder(_find_text)


class Program(cl.Program):
    """A `pyopencl.Program` whose `build` uses prebuilt code where that is the same.

    It takes the same arguments and may be subclassed. Where the package has no code for
    this text, these headers, these options and this device, pyopencl builds it.
    """

    def build(
        self,
        options: str | Iterable[str] | None = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Program:
        """Build it. Raises what pyopencl does, or NoArtifactError under CLKERNELS_FORMATS."""
        patch.build(self, options, devices, cache_dir, super().build, _find_text, _announce)
        return self


for _name, _method in patch.METHODS.items():
    setattr(Program, _name, _method)


# The way in by name.


class _Built:
    """A declared program. It lives while a context, a program or a kernel holds it."""

    def __init__(self, program: cl.Program, origin: Origin) -> None:
        self.program, self.origin = program, origin


# These references are weak, so that no context is kept alive.
_built: WeakValueDictionary[tuple[object, ...], _Built] = WeakValueDictionary()
_HOLDS = "_clkernels_holds"  # the attribute by which the caller's objects hold them
# Other defines than the declared ones may follow the user's data, and so have no end.
_RECENT, _MOST_RECENT = "_clkernels_recent", 32
_creating_context = threading.Lock()


def program_by_name(
    name: str, context: cl.Context | None, defines: Mapping[str, DefineValue]
) -> cl.Program:
    """Return a declared program, which is built once for each context."""
    try:
        declaration = _declaration(name)
        options = declaration.options.overridden_by(from_defines(defines))
        context = context_or_default(context)
        settings = map(os.environ.get, ("CLKERNELS_FORMATS", "PYOPENCL_BUILD_OPTIONS"))
        key = context.int_ptr, name, options, *settings
        if (built := _built.get(key)) is None:
            built = _built[key] = _build_declared(name, declaration, options, context)
    except DamagedDataError as error:
        raise DamagedDataError(f"{error}. {remedy()}.") from None
    if options.signature in declaration.variants:
        vars(context).setdefault(_HOLDS, set()).add(built)
    else:
        recent = vars(context).setdefault(_RECENT, deque(maxlen=_MOST_RECENT))
        with contextlib.suppress(ValueError, IndexError):  # the second from another thread
            recent.remove(built)
        recent.append(built)
    return _program_for(built)


def _declaration(name: str) -> Declaration:
    index = installed_index()
    if name not in index.kernels:
        raise UnknownKernelError(
            f"No kernel is declared as {name!r}.{_choices(name, index.kernels)} "
            "To add one, list it in [tool.clkernels.kernels] and rebuild the package."
        )
    return index.declaration(name)


def _build_declared(
    name: str, declaration: Declaration, options: Options, context: cl.Context
) -> _Built:
    """Build a declared kernel from prebuilt code if some fits, and else from its text."""
    try:
        added, _ = parse(patch.effective_options(context, None))
    except SourceError as error:
        program, origin = None, Origin.missed(f"pyopencl adds build options, and {error}")
    else:
        request = _request(declaration, options.overridden_by(added), context)
        program, origin = _load_prebuilt(request, context, context.devices)
    _announce(name, origin)
    text = "" if program else installed_index().source_text(declaration, options)
    for watcher in shared.watchers:  # pyopencl never hears of a declared name
        watcher.declared(str(__package__), name, options, origin)
    if program is None:
        program = driver.build_source(context, text, options)
        by_text: Origin = vars(program).get(ORIGIN_ATTRIBUTE, origin)
        if by_text.format != "source":  # a pack had code for it
            origin = by_text
    patch.release_context(program, context)
    return _Built(program, origin)


def _program_for(
    built: _Built, options: object = None, *_devices: object, **_named: object
) -> cl.Program:
    """Make a new Program for shared code. It is also the `build` of that, which builds nothing."""
    if options:
        raise ClKernelsError("This program is built. Give load_program other `defines`.")
    program = cl.Program.__new__(cl.Program)
    patch.share(built.program, program)
    patch.remember(program, built.origin)
    vars(program).update({_HOLDS: built, "build": partial(_program_for, built)})
    return program


def kernel_of(program: cl.Program, name: str, entry: str | None) -> cl.Kernel:
    """Create the kernel `entry` of a declared program, else the one `name`, else its only one."""
    entries = [entry for entry in program.kernel_names.split(";") if entry]
    entry = entry or (entries[0] if len(entries) == 1 else name)
    if entry not in entries:
        raise UnknownKernelError(
            f"The program {name!r} has no kernel {entry!r}."
            f"{_choices(entry, entries)} Pass one as `entry`."
        )
    kernel = cl.Kernel(program, entry)
    vars(kernel).update({key: vars(program)[key] for key in (ORIGIN_ATTRIBUTE, _HOLDS)})
    return kernel


def _choices(asked: str, known: Collection[str]) -> str:
    from difflib import get_close_matches  # it would add 1 ms to every start

    close = "".join(f" Did you mean {n!r}?" for n in get_close_matches(asked, known, 1))
    listed = ", ".join(sorted(known)[:12]) + (", ..." if len(known) > 12 else "")
    return f"{close} It has: {listed or 'none'}."


def context_or_default(context: object) -> cl.Context:
    """Check a caller's context, or return this package's own for None."""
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


# Afterwards.


def origin_of(built: cl.Program | cl.Kernel) -> Origin:
    """Find the origin that was noted for a program, or for the program of a kernel."""
    origin: Origin | None = vars(built).get(ORIGIN_ATTRIBUTE)
    if origin:
        return origin
    try:
        program = built.program if isinstance(built, cl.Kernel) else built
    except cl.Error:  # Intel's CPU driver, once the program has been dropped
        assert isinstance(built, cl.Kernel)
        if origin := shared.origins.get(driver.program_handle_of(built)):
            return origin
        raise ValueError("this kernel's program is gone; keep it, to ask this") from None
    if patch.is_surely_unbuilt(program):
        raise ValueError("this program has not been built; call its build() first")
    origin = shared.origins.get(program.int_ptr)
    # A driver reuses handles, so the entry may be that of an earlier program.
    if patch.has_text(program) or program.get_info(cl.program_info.SOURCE):
        return origin if origin and origin.format == "source" else Origin("source")
    if origin is None:
        raise ValueError("this program was made from a binary that no loader gave")
    return origin
