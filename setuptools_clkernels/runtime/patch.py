"""The way in by text: makes `pyopencl.Program.build` look for prebuilt code first.

`Program` does that as a subclass, and `add_this_package` for every program in the process.
Both replace a few more methods, so that prebuilt code answers as a source build would.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import pyopencl as cl

from . import building, loading
from .internals import handle_creator, source_of, state_of
from .shared import ORIGIN_ATTRIBUTE, Watcher, shared

_SPIRV_MAGIC = (b"\x07\x23\x02\x03", b"\x03\x02\x23\x07")

_plain_init = cl.Program.__init__
_plain_compile = cl.Program.compile
_plain_get_info = cl.Program.get_info
_plain_get_build_info: Any = cl.Program.get_build_info
_plain_source = vars(cl.Program)["source"]


class Program(cl.Program):
    """A `pyopencl.Program` whose `build` uses this package's prebuilt code where it can.

    It takes the same arguments and may be subclassed. If the package has no code for this
    text, these headers, these options and this device, pyopencl builds the program.
    """

    def build(
        self,
        options: str | Iterable[str] | None = None,
        devices: Sequence[cl.Device] | None = None,
        cache_dir: str | None = None,
    ) -> Program:
        """Build it. Raises pyopencl's errors, or NoArtifactError under CLKERNELS_FORMATS."""
        _forget_prebuilt_code(self)
        arguments = building.Arguments(options, devices, cache_dir)
        finders = [loading.finder, *shared.finders]
        building.build(self, arguments, super().build, finders, obey_formats=True)
        return self


def add_this_package() -> None:
    """Have every `pyopencl.Program` look in this package before it builds from source."""
    shared.finders.append(loading.finder)
    _patch_pyopencl()


def add_watcher(watcher: Watcher) -> None:
    """Have `watcher` told of each build, whether it is prebuilt or from source."""
    shared.watchers.append(watcher)
    _patch_pyopencl()


def _patch_pyopencl() -> None:
    """Replace the methods of `pyopencl.Program`, unless some package's loader has."""
    if shared.is_patched:
        return
    shared.is_patched = True
    plain_build = cl.Program.build

    @functools.wraps(plain_build)
    def build(
        self: cl.Program, options: Any = None, devices: Any = None, cache_dir: Any = None
    ) -> Any:
        _forget_prebuilt_code(self)
        arguments = building.Arguments(options, devices, cache_dir)
        bound_build = functools.partial(plain_build, self)
        building.build(self, arguments, bound_build, shared.finders)
        return self

    _replace_methods(cl.Program, build=build)


def _forget_prebuilt_code(program: cl.Program) -> None:
    """Make a program with prebuilt code unbuilt, so it can be built with other options."""
    state = state_of(program)
    if state.prebuilt_options is not None and (made_from := source_of(program)):
        state.prebuilt_options = None
        vars(program).pop(ORIGIN_ATTRIBUTE, None)
        _plain_init(program, *made_from)


def _text_behind_prebuilt_code(program: cl.Program) -> str | None:
    state = state_of(program)
    if state.prebuilt_options is None:
        return None
    if isinstance(state.source, bytes):
        return state.source.decode(errors="replace")
    return state.source


@functools.wraps(_plain_init)
def _init(self: cl.Program, /, *given: Any, **named: Any) -> None:
    _plain_init(self, *given, **named)
    is_from_text = len(given) == 2 and not named and not _is_spirv(given[1])
    state = state_of(self)
    state.context = given[0] if is_from_text else None
    state.source = given[1] if is_from_text else None
    state.prebuilt_options = None


def _is_spirv(given: object) -> bool:
    return isinstance(given, bytes) and given.startswith(_SPIRV_MAGIC)


def _hash(self: cl.Program) -> int:
    # pyopencl hashes the OpenCL handle, which `build` may replace.
    handle_creator(self)()
    state = state_of(self)
    state.first_hash = state.first_hash or hash(self.int_ptr)
    return state.first_hash


def _get_info(self: cl.Program, arg: Any) -> object:
    handle_creator(self)()
    if arg == cl.program_info.SOURCE and (text := _text_behind_prebuilt_code(self)):
        return text
    return _plain_get_info(self, arg)


def _get_build_info(self: cl.Program, device: cl.Device, param: Any) -> object:
    handle_creator(self)()
    options = state_of(self).prebuilt_options
    if param == cl.program_build_info.OPTIONS and options is not None:
        return options
    return _plain_get_build_info(self, device, param)


def _compile(self: cl.Program, *given: Any, **named: Any) -> Any:
    _forget_prebuilt_code(self)
    handle_creator(self)()
    return _plain_compile(self, *given, **named)


def _source(self: cl.Program) -> object:
    return _text_behind_prebuilt_code(self) or _plain_source.fget(self)


def _replace_methods(program_class: type, **more: object) -> None:
    replacements = {
        "__init__": _init,
        "__hash__": _hash,
        "compile": _compile,
        "get_info": _get_info,
        "get_build_info": _get_build_info,
        "source": property(_source),
        **more,
    }
    for name, replacement in replacements.items():
        setattr(program_class, name, replacement)


_replace_methods(Program)
