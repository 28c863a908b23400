"""Hands the code that `find` returns to the driver, until the driver accepts some."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Sequence

import pyopencl as cl

from . import driver
from .errors import DamagedDataError, DamagedDataWarning, RefusedError
from .find import Binaries, CachedBinaries, Candidate, Module, Text, find
from .installed import installed_index, remedy_for_damage
from .options import Options, parse
from .shared import Origin
from .source import from_memory, search_disk


def load(
    text: Text,
    options: Options,
    context: cl.Context,
    devices: Sequence[cl.Device],
    *,
    use_cache: bool = True,
) -> tuple[cl.Program | None, Origin]:
    """Return a program built from this package's best code, or None and the reasons why not.

    The code must fit every device of the context, and is built for `devices`.
    """
    descriptions = [driver.describe(device) for device in context.devices]
    try:
        found = find(installed_index(), text, options, descriptions, use_cache=use_cache)
    except DamagedDataError as error:
        return _miss_by_damage(error)
    passed_over = list(found.passed_over)
    for candidate in found.candidates:
        try:
            program = _hand_to_driver(candidate, context, devices)
        except (DamagedDataError, RefusedError) as error:
            if isinstance(error, DamagedDataError):
                _warn_of_damage(error)
            passed_over.append((candidate.origin.target or "", str(error)))
            continue
        origin = candidate.origin
        if origin.format == "native" and driver.was_recompiled(program, devices):
            reason = "the driver recompiled it from the SPIR-V inside"
            passed_over.append((f"the native code of {origin.target}", reason))
            origin = origin._replace(format="spirv")
        return program, origin._replace(passed_over=tuple(passed_over))
    return None, Origin("source", None, tuple(passed_over))


class _TextFinder:
    """The `shared.Finder` of this package."""

    without_cache: _TextFinder

    def __init__(self, *, use_cache: bool) -> None:
        self._use_cache = use_cache

    def __call__(
        self,
        context: cl.Context,
        source: str | bytes,
        all_options: str,
        devices: Sequence[cl.Device],
    ) -> tuple[cl.Program | None, Origin]:
        options, folders = parse(all_options)
        try:
            index = installed_index()
        except DamagedDataError as error:
            return _miss_by_damage(error)
        text = Text.of(index, from_memory(source).text, search_disk(folders))
        return load(text, options, context, devices, use_cache=self._use_cache)


finder = _TextFinder(use_cache=True)
finder.without_cache = _TextFinder(use_cache=False)


def _hand_to_driver(
    candidate: Candidate, context: cl.Context, devices: Sequence[cl.Device]
) -> cl.Program:
    """Read a candidate's code and build it. Raises DamagedDataError or RefusedError."""
    match candidate:
        case Binaries():
            return _load_binaries(candidate, context, devices)
        case Module():
            return _load_module(candidate, context, devices)
        case CachedBinaries():
            return _load_cached(candidate, context, devices)


def _load_binaries(
    candidate: Binaries, context: cl.Context, devices: Sequence[cl.Device]
) -> cl.Program:
    index = installed_index()
    binaries = [index.code(artifact, candidate.slots) for artifact in candidate.artifacts]
    first = candidate.artifacts[0]
    return driver.load_binaries(
        context, devices, binaries, first.build_flags, first.kernels
    )


def _load_module(
    candidate: Module, context: cl.Context, devices: Sequence[cl.Device]
) -> cl.Program:
    artifact = candidate.artifact
    module = installed_index().code(artifact, candidate.slots)
    flags = artifact.build_flags
    program = driver.load_spirv(context, devices, module, flags, artifact.kernels)
    if result := candidate.keep_as:
        binaries = driver.binaries_of(program, context.devices)
        with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
            for key, binary in zip(result.keys, binaries, strict=False):
                result.cache.put(key, binary)
    return program


def _load_cached(
    candidate: CachedBinaries, context: cl.Context, devices: Sequence[cl.Device]
) -> cl.Program:
    binaries = []
    for key in candidate.keys:
        if not (binary := candidate.cache.get(key)):
            raise RefusedError("the cache's entry cannot be read")
        binaries.append(binary)
    # This same driver has created the kernels before, so they need no check.
    return driver.load_binaries(context, devices, binaries, candidate.build_flags)


def _miss_by_damage(error: DamagedDataError) -> tuple[None, Origin]:
    _warn_of_damage(error)
    return None, Origin.of_a_miss(str(error))


def _warn_of_damage(error: DamagedDataError) -> None:
    message = f"{error}; going on without it. {remedy_for_damage()}."
    warnings.warn(message, DamagedDataWarning, stacklevel=2)
