"""Every use of pyopencl's private names. Each has a way out, should pyopencl change."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..errors import SourceError

if TYPE_CHECKING:
    import pyopencl as cl

_GIVEN = "_clkernels_given"
_SPIRV_MAGIC = (b"\x07\x23\x02\x03", b"\x03\x02\x23\x07")


def effective_options(context: cl.Context, options: str | Iterable[str] | None) -> str:
    """The option string that pyopencl would give the driver, with all that it adds."""
    import pyopencl as cl

    try:
        return cl.Program._process_build_options(context, options)[0].decode()  # type: ignore[arg-type]
    except Exception as error:  # bad options too: pyopencl's own build then reports them
        raise SourceError(
            f"pyopencl {cl.VERSION_TEXT} did not tell the options that it builds with "
            f"({type(error).__name__}: {error})"
        ) from None


def noting_source(initialise: Callable[..., None]) -> Callable[..., None]:
    """A `Program.__init__` that also keeps what `source_of` needs."""

    def initialise_and_note(self: object, /, *given: Any, **named: Any) -> None:
        initialise(self, *given, **named)
        vars(self).pop(_GIVEN, None)
        if len(given) == 2 and not named and not _is_spirv(given[1]):
            vars(self)[_GIVEN] = given

    initialise_and_note.__doc__ = initialise.__doc__
    return initialise_and_note


def _is_spirv(given: Any) -> bool:
    return not isinstance(given, str) and given[:4] in _SPIRV_MAGIC


def source_of(program: object) -> tuple[cl.Context, str | bytes] | None:
    """The context and text of a program that was made from source."""
    state = vars(program)
    # pyopencl's own come first: a subclass may have changed them.
    context, text = state.get(_GIVEN, (None, None))
    context, text = state.get("_context", context), state.get("_source", text)
    return (
        (context, text) if context is not None and isinstance(text, str | bytes) else None
    )


def is_surely_unbuilt(program: object) -> bool:
    """Asking the driver would make pyopencl warn, and stop it from using its cache."""
    return vars(program).get("_prg", True) is None


def creator(program: object) -> Callable[[], object]:
    """What makes an unbuilt program's OpenCL object, with a warning about its caller's caller.

    A method of ours calls this itself, so that the warning names the user's line.
    """
    make = getattr(type(program), "_get_prg", None)
    return partial(make, program) if make else object


def build_quietly(program: cl.Program, flags: str, devices: Sequence[cl.Device]) -> None:
    """`Program.build` adds options for source, and warns of any text in the log."""
    if build := getattr(vars(program).get("_prg"), "_build", None):
        build(options=flags.encode(), devices=list(devices))
    else:
        program.build(flags, list(devices))


def complete(program: cl.Program, context: cl.Context) -> None:
    """Give a program made from SPIR-V the attributes that only `Program.build` would."""
    for name, value in vars(type(program)(context, "")).items():
        if value is None:
            vars(program).setdefault(name, None)


def share(built: cl.Program, program: cl.Program) -> None:
    """Make `program` stand for the same OpenCL program, whatever pyopencl calls that."""
    for name, value in vars(built).items():
        vars(program)[name] = dict(value) if isinstance(value, dict) else value


def release_context(program: cl.Program, context: cl.Context) -> None:
    """Stop `program` from holding the caller's object, so that one can hold it."""
    state = vars(program)
    state.pop(_GIVEN, None)
    for name in [name for name, value in state.items() if value is context]:
        state[name] = type(context).from_int_ptr(context.int_ptr)
