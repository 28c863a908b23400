"""Builds a text: from any package's prebuilt code if some fits, and else from source.

It also tells the watchers, and remembers where each program's code came from.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import logging
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import pyopencl as cl

from . import driver, internals
from .errors import NoArtifactError
from .find import is_allowed, requested_formats
from .shared import ORIGIN_ATTRIBUTE, Finder, Origin, shared


class Arguments(NamedTuple):
    """The arguments of `pyopencl.Program.build`."""

    options: Any = None
    devices: Any = None
    cache_dir: Any = None


def build(
    program: cl.Program,
    arguments: Arguments,
    plain_build: Callable[[Any, Any, Any], object],
    finders: Sequence[Finder],
    *,
    obey_formats: bool = False,
) -> Origin | None:
    """Give `program` the code of the first finder that has some, or call `plain_build`.

    With `obey_formats`, it raises NoArtifactError if CLKERNELS_FORMATS forbids a source
    build. Returns the program's origin, or None if the program has no text to look for.
    """
    state = internals.state_of(program)
    if state.is_building or not internals.source_of(program):
        plain_build(*arguments)
        return None
    arguments = _with_lists(arguments)
    for watcher in shared.watchers:
        options = watcher.before_build(program, arguments.options)
        arguments = arguments._replace(options=options)
    start = perf_counter()
    outcome = None
    state.is_building = True
    try:
        origin = _use_prebuilt_code(program, arguments, finders)
        name = type(program).__name__
        if obey_formats:
            check_source_is_allowed(name, origin)
        log_choice(name, origin)
        if origin.format == "source":
            _build_source_or_substitute(program, arguments, plain_build)
        remember_origin(program, origin)
        outcome = origin
    finally:
        state.is_building = False
        for watcher in shared.watchers:
            watcher.after_build(program, outcome, perf_counter() - start)
    return outcome


def check_source_is_allowed(name: str, origin: Origin) -> None:
    """Raise NoArtifactError if `origin` is a source build, and CLKERNELS_FORMATS forbids that."""
    if origin.format == "source" and not is_allowed("source", requested_formats()):
        reasons = str(origin).removeprefix("source")
        raise NoArtifactError(
            f"{name}: nothing prebuilt can be used. Add `source` to CLKERNELS_FORMATS, "
            f"or unset it, to build from source.{reasons}"
        )


def log_choice(name: str, origin: Origin) -> None:
    logging.getLogger("clkernels").info("%s: %s", name, origin)


def _with_lists(arguments: Arguments) -> Arguments:
    """Turn the options and devices into lists: we read them twice, and may get generators."""
    options, devices, cache_dir = arguments
    if options is not None and not isinstance(options, str | bytes):
        options = list(options)
    if devices is not None:
        devices = list(devices)
    return Arguments(options, devices, cache_dir)


def _use_prebuilt_code(
    program: cl.Program, arguments: Arguments, finders: Iterable[Finder]
) -> Origin:
    """Put the first prebuilt code that fits into `program`. It never raises an error."""
    made_from = internals.source_of(program)
    assert made_from
    context, text = made_from
    passed_over: list[tuple[str, str]] = []
    for finder in dict.fromkeys(finders):
        if arguments.cache_dir is False:
            finder = getattr(finder, "without_cache", finder)
        try:
            options = internals.effective_options(context, arguments.options)
            devices = arguments.devices or context.devices
            built, origin = finder(context, text, options, devices)
        except Exception as error:  # no bug of ours may stop a build that would work
            built = None
            origin = Origin.of_a_miss(str(error) or repr(error))
        if built is not None:
            _adopt_code(program, built, options)
            return origin
        passed_over += origin.passed_over
    return Origin("source", None, tuple(dict.fromkeys(passed_over)))


def _build_source_or_substitute(
    program: cl.Program,
    arguments: Arguments,
    plain_build: Callable[[Any, Any, Any], object],
) -> None:
    """Build from source. If the driver refuses the text, a watcher may supply a program."""
    try:
        plain_build(*arguments)
    except cl.Error:
        for watcher in shared.watchers:
            if (built := watcher.substitute(program)) is not None:
                options = internals.effective_options(built.context, arguments.options)
                _adopt_code(program, built, options)
                return
        raise


def _adopt_code(program: cl.Program, built: cl.Program, options: str) -> None:
    """Make `program` use the code of `built`, while it remembers its own text and options."""
    state = internals.state_of(program)
    if made_from := internals.source_of(program):
        state.context, state.source = made_from
    internals.share_code(built, program)
    state.prebuilt_options = options


def remember_origin(program: cl.Program, origin: Origin) -> None:
    """Note a built program's origin, so that `origin_of` finds it for its kernels too."""
    vars(program)[ORIGIN_ATTRIBUTE] = origin
    shared.origins[program.int_ptr] = origin


def origin_of(built: cl.Program | cl.Kernel) -> Origin:
    """Return the origin that was noted for a program, or for the program of a kernel."""
    origin: Origin | None = vars(built).get(ORIGIN_ATTRIBUTE)
    if origin:
        return origin
    if not isinstance(built, cl.Kernel):
        return _origin_by_handle(built)
    try:
        program: Any = built.program
    except cl.Error:  # Intel's CPU driver refuses this once the Program object is gone
        if origin := shared.origins.get(driver.program_handle_of(built)):
            return origin
        raise ValueError("this kernel's program is gone; keep it, to ask this") from None
    return _origin_by_handle(program)


def _origin_by_handle(program: cl.Program) -> Origin:
    if internals.is_surely_unbuilt(program):
        raise ValueError("this program has not been built; call its build() first")
    origin = shared.origins.get(program.int_ptr)
    # A driver reuses handles, so that origin may belong to an earlier program.
    if internals.has_text(program) or program.get_info(cl.program_info.SOURCE):
        return origin if origin and origin.format == "source" else Origin("source")
    if origin is None:
        raise ValueError("this program was made from a binary that no loader gave")
    return origin
