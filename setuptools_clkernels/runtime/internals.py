"""Holds every use of the private names of `pyopencl.Program`, and our state on a program.

Each function still works, or fails cleanly, if a later pyopencl renames what it uses.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

import pyopencl as cl

from .errors import SourceError

_STATE_ATTRIBUTE = "_clkernels_record"


class ProgramState:
    """What we remember about one `pyopencl.Program`. Other releases' loaders use it too."""

    context: cl.Context | None = None
    source: str | bytes | None = None
    # Set while the program holds prebuilt code, whose options the driver does not know.
    prebuilt_options: str | None = None
    # True during a build, so that a nested call of `build` goes straight to pyopencl.
    is_building = False
    first_hash: int | None = None


def state_of(program: cl.Program) -> ProgramState:
    state: ProgramState = vars(program).setdefault(_STATE_ATTRIBUTE, ProgramState())
    return state


def source_of(program: object) -> tuple[cl.Context, str | bytes] | None:
    """Return the context and the text of a program, or None if it was not made from text."""
    attributes = vars(program)
    state = attributes.get(_STATE_ATTRIBUTE, ProgramState)
    # pyopencl's own attributes come first, since a subclass may have changed them.
    context = attributes.get("_context", state.context)
    text = attributes.get("_source", state.source)
    if context is None or not isinstance(text, str | bytes):
        return None
    return context, text


def has_text(program: object) -> bool:
    """Tell whether a program was made from text, even if pyopencl's cache then served it."""
    return bool(vars(program).get("_source") or source_of(program))


def is_surely_unbuilt(program: object) -> bool:
    """Tell whether a program is unbuilt, without asking the driver.

    Asking the driver would make pyopencl warn, and skip its cache.
    """
    return vars(program).get("_prg", True) is None


def effective_options(context: cl.Context, options: str | Iterable[str] | None) -> str:
    """Return the option string that pyopencl would give the driver, with all that it adds."""
    try:
        return cl.Program._process_build_options(context, options)[0].decode()  # type: ignore[arg-type]
    except Exception as error:  # if the options are bad, pyopencl's build will say so
        raise SourceError(
            f"pyopencl {cl.VERSION_TEXT} did not tell the options that it builds with "
            f"({type(error).__name__}: {error})"
        ) from None


def handle_creator(program: cl.Program) -> Callable[[], object]:
    """Return pyopencl's function that creates the OpenCL object of an unbuilt program.

    That function warns about its caller's caller. So our methods call it directly, and
    the warning names the user's line and not ours.
    """
    create = getattr(type(program), "_get_prg", None)
    if create is None:
        return lambda: None
    return functools.partial(create, program)


def build_quietly(program: cl.Program, flags: str, devices: Sequence[cl.Device]) -> None:
    """Build a binary or SPIR-V, without the options and warnings that are meant for source."""
    if build_only := getattr(vars(program).get("_prg"), "_build", None):
        build_only(options=flags.encode(), devices=list(devices))
    else:
        program.build(flags, list(devices))


def add_missing_attributes(program: cl.Program, context: cl.Context) -> None:
    """Give a program made from SPIR-V the attributes that `Program.build` would have set."""
    for name, value in vars(cl.Program(context, "")).items():
        if value is None:
            vars(program).setdefault(name, None)


def share_code(built: cl.Program, program: cl.Program) -> None:
    """Make `program` refer to the same OpenCL program as `built`."""
    for name, value in vars(built).items():
        if name != _STATE_ATTRIBUTE:
            vars(program)[name] = dict(value) if isinstance(value, dict) else value


def detach_from_context(program: cl.Program, context: cl.Context) -> None:
    """Drop the program's references to the caller's Context object.

    The Context can then hold the program without forming a reference cycle.
    """
    attributes = vars(program)
    attributes.pop(_STATE_ATTRIBUTE, None)
    for name, value in list(attributes.items()):
        if value is context:
            attributes[name] = cl.Context.from_int_ptr(context.int_ptr)
