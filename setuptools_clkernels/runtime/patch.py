"""Patches `pyopencl.Program`, and holds every use of that class's private names.

Each build is offered to the finders, which are the loaders of packages and packs, and told
to the watchers. Each use of a private name has a way out, should pyopencl change.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import pyopencl as cl

from .errors import SourceError
from .shared import ORIGIN_ATTRIBUTE, Origin, Watcher, shared

if TYPE_CHECKING:
    from .shared import Finder

_RECORD_ATTRIBUTE = "_clkernels_record"
_SPIRV_MAGIC = (b"\x07\x23\x02\x03", b"\x03\x02\x23\x07")

_plain_init, _plain_compile = cl.Program.__init__, cl.Program.compile
_plain_get_info, _plain_source = cl.Program.get_info, vars(cl.Program)["source"]
_plain_get_build_info: Any = cl.Program.get_build_info


class Record:
    """What we know of one `pyopencl.Program`. Loaders of later releases read it too."""

    context: cl.Context | None = None
    source: str | bytes | None = None
    # Set while it holds prebuilt code, whose text and options the driver does not know.
    prebuilt_options: str | None = None
    is_building = False  # so that the build of a subclass is offered once
    first_hash: int | None = None


def record_of(program: cl.Program) -> Record:
    record: Record = vars(program).setdefault(_RECORD_ATTRIBUTE, Record())
    return record


def source_of(program: object) -> tuple[cl.Context, str | bytes] | None:
    """Return the context and the text of a program that was made from source."""
    state = vars(program)
    record = state.get(_RECORD_ATTRIBUTE, Record)
    # pyopencl's own come first: a subclass may have changed them.
    context, text = (
        state.get("_context", record.context),
        state.get("_source", record.source),
    )
    return (
        (context, text) if context is not None and isinstance(text, str | bytes) else None
    )


def has_text(program: object) -> bool:
    """Tell whether a program was made from source, even if pyopencl's cache then served it."""
    return bool(vars(program).get("_source") or source_of(program))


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
        build(self, options, devices, cache_dir, functools.partial(plain_build, self))
        return self

    for name, value in {**METHODS, "build": patched_build}.items():
        setattr(cl.Program, name, value)


def log(name: str, origin: Origin) -> None:
    logging.getLogger("clkernels").info("%s: %s", name, origin)


def build(
    program: cl.Program,
    options: Any,
    devices: Any,
    cache_dir: Any,
    build_plainly: Callable[[Any, Any, Any], object],
    first: Finder | None = None,
    announce: Callable[[str, Origin], None] = log,
) -> None:
    """Give `program` prebuilt code from `first` or another finder, or else build it plainly.

    `announce` hears of the choice before any source is built, and may raise.
    """
    record = record_of(program)
    if record.is_building or not source_of(program):
        build_plainly(options, devices, cache_dir)
        return
    # Either may be a generator, and is read more than once.
    options = options if options is None or isinstance(options, str | bytes) else [*options]
    devices = None if devices is None else [*devices]
    _back_to_source(program)
    for watcher in shared.watchers:
        options = watcher.before_build(program, options)
    start, outcome = perf_counter(), None
    record.is_building, token = True, shared.may_cache.set(cache_dir is not False)
    try:
        finders = dict.fromkeys(filter(None, [first, *shared.finders]))
        origin = _adopt_prebuilt(program, options, devices, finders)
        announce(type(program).__name__, origin)
        if origin.format == "source":
            try:
                build_plainly(options, devices, cache_dir)
            except cl.Error:
                if not _adopt_substitute(program, options):
                    raise
        remember(program, origin)
        outcome = origin
    finally:
        record.is_building = False
        shared.may_cache.reset(token)
        for watcher in shared.watchers:
            watcher.after_build(program, outcome, perf_counter() - start)


def remember(program: cl.Program, origin: Origin) -> None:
    """Note a built program's origin, for it and for its kernels."""
    vars(program)[ORIGIN_ATTRIBUTE] = shared.origins[program.int_ptr] = origin


def _adopt_prebuilt(
    program: cl.Program, options: Any, devices: Any, finders: Iterable[Finder]
) -> Origin:
    """Put the first prebuilt code that fits into `program`. It raises nothing."""
    made_from = source_of(program)
    assert made_from
    context, text = made_from
    passed_over: list[tuple[str, str]] = []
    for finder in finders:
        try:
            all_options = effective_options(context, options)
            built, origin = finder(context, text, all_options, devices or context.devices)
        except Exception as error:  # no fault of ours may stop a build that would work
            built, origin = None, Origin.missed(str(error) or repr(error))
        if built is not None:
            _take_code(program, built, all_options)
            return origin
        passed_over += origin.passed_over
    return Origin("source", None, tuple(dict.fromkeys(passed_over)))


def _adopt_substitute(program: cl.Program, options: Any) -> bool:
    """Let a watcher replace a program that the driver refused, and tell whether one did."""
    for watcher in shared.watchers:
        if (built := watcher.substitute(program)) is not None:
            _take_code(program, built, effective_options(built.context, options))
            return True
    return False


def _take_code(program: cl.Program, built: cl.Program, options: str) -> None:
    record = record_of(program)
    record.context, record.source = source_of(program) or (None, None)
    share(built, program)
    record.prebuilt_options = options


def _back_to_source(program: cl.Program) -> None:
    """Make a program with prebuilt code unbuilt, as it may be built with other options."""
    record = record_of(program)
    if record.prebuilt_options is not None and (made_from := source_of(program)):
        record.prebuilt_options = None
        vars(program).pop(ORIGIN_ATTRIBUTE, None)
        _plain_init(program, *made_from)


def _prebuilt_text(program: cl.Program) -> str | None:
    record = record_of(program)
    if record.prebuilt_options is None:
        return None
    text = record.source
    return text.decode(errors="replace") if isinstance(text, bytes) else text


@functools.wraps(_plain_init)
def _init(self: cl.Program, /, *given: Any, **named: Any) -> None:
    _plain_init(self, *given, **named)
    record = record_of(self)
    is_source = len(given) == 2 and not named and not _is_spirv(given[1])
    record.context, record.source = given if is_source else (None, None)
    record.prebuilt_options = None


def _is_spirv(given: object) -> bool:
    return isinstance(given, bytes) and given.startswith(_SPIRV_MAGIC)


def _hash(self: cl.Program) -> int:
    # pyopencl hashes the OpenCL program, which `build` may replace.
    creator(self)()
    record = record_of(self)
    record.first_hash = record.first_hash or hash(self.int_ptr)
    return record.first_hash


def _get_info(self: cl.Program, arg: Any) -> object:
    creator(self)()
    is_of_text = arg == cl.program_info.SOURCE
    return (is_of_text and _prebuilt_text(self)) or _plain_get_info(self, arg)


def _get_build_info(self: cl.Program, device: cl.Device, param: Any) -> object:
    creator(self)()
    options = record_of(self).prebuilt_options
    if param == cl.program_build_info.OPTIONS and options is not None:
        return options
    return _plain_get_build_info(self, device, param)


def _compile(self: cl.Program, *given: Any, **named: Any) -> Any:
    _back_to_source(self)
    creator(self)()
    return _plain_compile(self, *given, **named)


# With these and `build`, a program that holds prebuilt code passes for a source build.
METHODS: dict[str, Any] = {
    "__init__": _init,
    "__hash__": _hash,
    "compile": _compile,
    "get_info": _get_info,
    "get_build_info": _get_build_info,
    "source": property(lambda self: _prebuilt_text(self) or _plain_source.fget(self)),
}


def effective_options(context: cl.Context, options: str | Iterable[str] | None) -> str:
    """Return the option string that pyopencl would give the driver, with all that it adds."""
    try:
        return cl.Program._process_build_options(context, options)[0].decode()  # type: ignore[arg-type]
    except Exception as error:  # bad options too: pyopencl's own build then reports them
        raise SourceError(
            f"pyopencl {cl.VERSION_TEXT} did not tell the options that it builds with "
            f"({type(error).__name__}: {error})"
        ) from None


def is_surely_unbuilt(program: object) -> bool:
    """Tell whether a program is unbuilt, without asking the driver.

    Asking would make pyopencl warn, and skip its cache.
    """
    return vars(program).get("_prg", True) is None


def creator(program: cl.Program) -> Callable[[], object]:
    """Return the function that makes an unbuilt program's OpenCL object, and warns of that.

    A method of ours calls it itself, so that the warning names the user's line.
    """
    make = getattr(type(program), "_get_prg", None)
    return functools.partial(make, program) if make else object


def build_quietly(program: cl.Program, flags: str, devices: Sequence[cl.Device]) -> None:
    """Build a binary or a module, without the options and warnings that are for source."""
    if build_only := getattr(vars(program).get("_prg"), "_build", None):
        build_only(options=flags.encode(), devices=list(devices))
    else:
        program.build(flags, list(devices))


def complete(program: cl.Program, context: cl.Context) -> None:
    """Give a program made from SPIR-V the attributes that only `Program.build` would."""
    for name, value in vars(cl.Program(context, "")).items():
        if value is None:
            vars(program).setdefault(name, None)


def share(built: cl.Program, program: cl.Program) -> None:
    """Make `program` stand for the same OpenCL program, whatever pyopencl calls that."""
    for name, value in vars(built).items():
        if name != _RECORD_ATTRIBUTE:
            vars(program)[name] = dict(value) if isinstance(value, dict) else value


def release_context(program: cl.Program, context: cl.Context) -> None:
    """Stop `program` from holding the caller's context object, so that one can hold it."""
    state = vars(program)
    state.pop(_RECORD_ATTRIBUTE, None)
    for name in [name for name, value in state.items() if value is context]:
        state[name] = cl.Context.from_int_ptr(context.int_ptr)
