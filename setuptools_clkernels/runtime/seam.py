"""The one place where pyopencl is patched. Each build is offered to all who have asked."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from . import origins
from .core.errors import SourceError
from .core.opencl import internals
from .meeting import shared
from .origins import Origin

if TYPE_CHECKING:
    from .meeting import Finder, Watcher

# Set while a program holds prebuilt code, of which the driver knows neither.
_TEXT, _OPTIONS = "_clkernels_text", "_clkernels_options"
_IS_BUILDING = "_clkernels_is_building"  # so that a subclass's build is offered once
_plain_init, _plain_compile = cl.Program.__init__, cl.Program.compile
_plain_get_info, _plain_source = cl.Program.get_info, vars(cl.Program)["source"]
_plain_get_build_info: Any = cl.Program.get_build_info
_log = functools.partial(origins.log, "pyopencl.Program")


def add_finder(finder: Finder) -> None:
    """Have `finder` asked for prebuilt code at each build of any pyopencl.Program."""
    shared.finders.append(finder)
    _patch()


def add_watcher(watcher: Watcher) -> None:
    """Have `watcher` told of each build, whether prebuilt or from source."""
    shared.watchers.append(watcher)
    _patch()


def _patch() -> None:
    if shared.is_patched:
        return
    shared.is_patched = True
    plain_build = cl.Program.build

    @functools.wraps(plain_build)
    def patched_build(
        self: cl.Program, options: Any = None, devices: Any = None, cache_dir: Any = None
    ) -> Any:
        build(
            self,
            options,
            devices,
            functools.partial(plain_build, self, cache_dir=cache_dir),
        )
        return self

    for name, value in {**METHODS, "build": patched_build}.items():
        setattr(cl.Program, name, value)


def build(
    program: cl.Program,
    options: Any,
    devices: Any,
    build_plainly: Callable[[Any, Any], object],
    first: Finder | None = None,
    announce: Callable[[Origin], None] = _log,
) -> None:
    """Give `program` prebuilt code from `first` or another finder, or else build it plainly.

    `announce` hears of the choice before any source is built, and may raise.
    """
    if _IS_BUILDING in vars(program) or not internals.source_of(program):
        build_plainly(options, devices)
        return
    # Either may be a generator, and is read more than once.
    options = options if options is None or isinstance(options, str | bytes) else [*options]
    devices = None if devices is None else [*devices]
    _back_to_source(program)
    for watcher in shared.watchers:
        options = watcher.before_build(program, options)
    start, done = perf_counter(), None
    vars(program)[_IS_BUILDING] = True
    try:
        finders = dict.fromkeys(filter(None, [first, *shared.finders]))
        found = _adopt(program, options, devices, list(finders))
        announce(found)
        if found.format == "source":
            _build_from_source(program, options, devices, build_plainly)
            # The loader of a wheel from 0.2.0 or before may have had it prebuilt.
            if _TEXT in vars(program):
                found = vars(program).get(origins.ATTRIBUTE, found)
        origins.remember(program, done := found)
    finally:
        del vars(program)[_IS_BUILDING]
        for watcher in shared.watchers:
            watcher.after_build(program, done, perf_counter() - start)


def _adopt(
    program: cl.Program, options: Any, devices: Any, finders: Sequence[Finder]
) -> Origin:
    """Put the first prebuilt code that fits into `program`."""
    unbuilt = internals.source_of(program)
    assert unbuilt
    context, source = unbuilt
    try:
        effective = internals.effective_options(context, options)
    except SourceError as error:
        return origins.missed(str(error))
    reasons: dict[tuple[str, str], None] = {}  # an ordered set
    for finder in finders:
        built, found = finder(context, source, effective, devices or context.devices)
        if built is not None:
            _take_code(program, built, effective)
            return found
        reasons.update(dict.fromkeys(found.passed_over))
    return Origin("source", None, tuple(reasons))


def _build_from_source(
    program: cl.Program,
    options: Any,
    devices: Any,
    build_plainly: Callable[[Any, Any], object],
) -> None:
    try:
        build_plainly(options, devices)
    except cl.Error:
        for watcher in shared.watchers:
            if (built := watcher.substitute(program)) is not None:
                effective = internals.effective_options(built.context, options)
                return _take_code(program, built, effective)
        raise
    return None


def _take_code(program: cl.Program, built: cl.Program, options: str) -> None:
    unbuilt = internals.source_of(program)
    assert unbuilt
    internals.share(built, program)
    _, source = unbuilt
    text = source if isinstance(source, str) else source.decode(errors="replace")
    vars(program).update({_TEXT: text, _OPTIONS: options})


def _back_to_source(program: cl.Program) -> None:
    """A program that is built again, perhaps with other options, starts from its text."""
    if _TEXT in vars(program) and (unbuilt := internals.source_of(program)):
        for name in (_TEXT, _OPTIONS, origins.ATTRIBUTE):
            vars(program).pop(name, None)
        _plain_init(program, *unbuilt)


def _get_info(self: cl.Program, arg: Any) -> object:
    internals.creator(self)()
    if arg == cl.program_info.SOURCE and _TEXT in vars(self):
        return vars(self)[_TEXT]
    return _plain_get_info(self, arg)


def _get_build_info(self: cl.Program, device: cl.Device, param: Any) -> object:
    internals.creator(self)()
    if param == cl.program_build_info.OPTIONS and _OPTIONS in vars(self):
        return vars(self)[_OPTIONS]
    return _plain_get_build_info(self, device, param)


def _compile(self: cl.Program, *given: Any, **named: Any) -> Any:
    _back_to_source(self)
    internals.creator(self)()
    return _plain_compile(self, *given, **named)


def _source(self: cl.Program) -> object:
    return vars(self)[_TEXT] if _TEXT in vars(self) else _plain_source.fget(self)


# With these and `build`, a program that holds prebuilt code passes for a source build.
METHODS: dict[str, Any] = {
    "__init__": internals.noting_source(_plain_init),
    "compile": _compile,
    "get_info": _get_info,
    "get_build_info": _get_build_info,
    "source": property(_source),
}
