"""Tries a program's artifacts on a context, best first, until one loads."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from .core.errors import DamagedDataError, DamagedDataWarning
from .core.opencl import driver, switches
from .core.opencl.devices import describe
from .core.opencl.driver import RefusedError
from .core.store import OBJECTS
from .core.store.entries import Artifact, Requirements
from .core.store.index import Index
from .core.store.lookup import Match
from .core.store.selection import FORMATS, allowed_formats, select_match
from .installed import remedy
from .origins import Origin, missed
from .shortcuts import Shortcut

if TYPE_CHECKING:
    import pyopencl as cl

    Loaded = tuple[cl.Program | None, Origin]
    _Load = Callable[[], tuple[cl.Program | None, str]]

_WARMED = Artifact("host", "cache", "", 0, (), Requirements(), from_driver=True)


def warn_of_damage(error: DamagedDataError) -> None:
    warnings.warn(
        f"{error}; going on without it. {remedy()}, if this recurs.",
        DamagedDataWarning,
        stacklevel=2,
    )


def miss(reason: str) -> tuple[None, Origin]:
    return None, missed(reason)


def load_first(
    index: Index,
    matches: Iterable[Match],
    shortcut: Shortcut,
    has_changed: Callable[[Match], str | None],
) -> Loaded | None:
    """Load the first match that has code for `shortcut`'s context. None: there is no match.

    `has_changed` says why a match's sources are not the caller's. It is asked last,
    since reading files can take longer than a miss may add.
    """
    first_miss = None
    for match in matches:
        attempt = Attempt(index, match, shortcut)
        if not attempt.has_candidates():
            first_miss = first_miss or attempt.miss()
        elif reason := has_changed(match):
            first_miss = first_miss or miss(reason)
        else:
            return attempt.load_best()
    return first_miss


def _targets(chosen: Sequence[Artifact]) -> str:
    return "+".join(dict.fromkeys(artifact.target for artifact in chosen))


class Attempt:
    """Choosing is cheap: nothing is read before `load_best`."""

    def __init__(self, index: Index, match: Match, shortcut: Shortcut) -> None:
        self.index, self.match, self.shortcut = index, match, shortcut
        self.context = shortcut.context
        self.devices = shortcut.devices  # to build for
        self.described = [describe(device) for device in self.context.devices]
        self.formats = allowed_formats()
        self.passed_over: dict[tuple[str, str], None] = {}  # an ordered set
        self.fitting: list[list[Artifact]] = []
        # The cache holds compiled SPIR-V, so allowing it keeps SPIR-V in the running.
        considered = self.formats | ({"spirv"} if "cache" in self.formats else set())
        for device in self.described:
            fitting, rejected = select_match(match, device, considered)
            self.fitting.append(fitting)
            where = f" on {device.name}" if len(self.described) > 1 else ""
            for artifact, reason in rejected:
                self.passed_over[artifact.target + where, reason] = None
        if not match.record.artifacts:
            self.passed_over["prebuilt code", "no target built this program"] = None

    def has_candidates(self) -> bool:
        return any(self._candidates())

    def load_best(self) -> Loaded:
        """The loaded program and its origin, or None and why source must serve."""
        for label, chosen, load in self._candidates():
            try:
                program, loaded_format = load()
            except (DamagedDataError, RefusedError) as error:
                if isinstance(error, DamagedDataError):
                    warn_of_damage(error)
                self.passed_over[label, str(error)] = None
                self.shortcut.forgo()
            else:
                if program is not None:
                    return program, self._origin(loaded_format, chosen)
        return self.miss()

    def _origin(self, loaded_format: str, chosen: Sequence[Artifact]) -> Origin:
        from_driver = all(artifact.from_driver for artifact in chosen)
        return Origin(loaded_format, _targets(chosen), tuple(self.passed_over), from_driver)

    def miss(self) -> tuple[None, Origin]:
        return None, Origin("source", None, tuple(self.passed_over))

    def _candidates(self) -> Iterator[tuple[str, list[Artifact], _Load]]:
        """OpenCL makes a program from a binary for each device, or from one module."""
        if variable := switches.set_switch(self.described[0].driver):
            reason = f"{variable} changes what a source build means"
            self.passed_over["prebuilt code", reason] = None
            return
        choices = self._choices_of_binaries()
        native = [own for own in choices if all(a.format == "native" for a in own)]
        for chosen in native:
            yield _targets(chosen), chosen, partial(self._from_binaries, chosen)
        if keys := self._warmed_keys():
            yield "cache", [_WARMED], partial(self._from_warmed, keys)
        for chosen in choices[len(native) :]:
            yield _targets(chosen), chosen, partial(self._from_binaries, chosen)
        modules = [a for own in self.fitting for a in own if a.format == "spirv"]
        if len(modules) < len(self.described):
            self._pass_over_unshared(modules)
            return
        if self._uses_cache():
            yield "cache", modules[:1], partial(self._from_cache, modules[0])
        if "spirv" in self.formats:
            yield "spirv", modules[:1], partial(self._from_spirv, modules[0])
        else:
            self.passed_over["spirv", "CLKERNELS_FORMATS does not allow spirv"] = None

    def _choices_of_binaries(self) -> list[list[Artifact]]:
        """Each has one for every device. The best come first."""
        binaries = [[a for a in own if a.format != "spirv"] for own in self.fitting]
        if not all(binaries):
            self._pass_over_unshared([a for own in binaries for a in own])
            return []
        ranks = range(max(map(len, binaries)))
        return [[own[min(rank, len(own) - 1)] for own in binaries] for rank in ranks]

    def _warmed_keys(self) -> list[str]:
        from . import caches

        is_as_built = self.match.slots is self.match.record.slots
        if not (is_as_built and "cache" in self.formats):
            return []
        return caches.warmed_keys(self.match.record, self.described)

    def _from_warmed(self, keys: list[str]) -> tuple[cl.Program | None, str]:
        from . import caches

        if not (entries := caches.get_warmed(keys)):
            return None, "cache"
        kernel, binaries = entries[0][0], [binary for _, binary in entries]
        # This very driver created each kernel of it before: one check is enough.
        flags = self.match.record.options.flags
        program = driver.load_binaries(
            self.context, self.devices, binaries, flags, kernel.split()
        )
        self.shortcut.keep(
            self._origin("cache", [_WARMED]), (binaries, flags), is_warmed=True
        )
        return program, "cache"

    def _pass_over_unshared(self, artifacts: Sequence[Artifact]) -> None:
        reason = "another device of the context has nothing of this kind"
        self.passed_over.update(((a.target, reason), None) for a in artifacts)

    def _from_binaries(self, chosen: list[Artifact]) -> tuple[cl.Program, str]:
        binaries = [self.index.code(artifact, self.match.slots) for artifact in chosen]
        flags, kernels = chosen[0].build_flags, chosen[0].kernels
        program = driver.load_binaries(self.context, self.devices, binaries, flags, kernels)
        is_intel = self.described[0].driver == "intel"
        if is_intel and driver.was_recompiled(program, self.devices):
            reason = "the driver recompiled it from the SPIR-V inside"
            self.passed_over[f"the native code of {chosen[0].target}", reason] = None
            return program, "spirv"
        loaded_format = max((a.format for a in chosen), key=FORMATS.index)
        self._remember(loaded_format, chosen, binaries)
        return program, loaded_format

    def _remember(
        self, loaded_format: str, chosen: list[Artifact], binaries: list[bytes]
    ) -> None:
        files = [str(self.index.root / OBJECTS / artifact.digest) for artifact in chosen]
        found, flags = self._origin(loaded_format, chosen), chosen[0].build_flags
        self.shortcut.keep(found, (binaries, flags), files)

    def _uses_cache(self) -> bool:
        from . import caches

        return "cache" in self.formats and caches.keeps_spirv(self.described)

    def _from_cache(self, module: Artifact) -> tuple[cl.Program | None, str]:
        from . import caches

        if not (binaries := caches.get_spirv(module, self.match.slots, self.described)):
            return None, "cache"
        # This very driver made it, and created each kernel then: one check is enough.
        flags, kernels = module.build_flags, module.kernels[:1]
        program = driver.load_binaries(self.context, self.devices, binaries, flags, kernels)
        self._remember("cache", [module], binaries)
        return program, "cache"

    def _from_spirv(self, module: Artifact) -> tuple[cl.Program, str]:
        from . import caches

        code = self.index.code(module, self.match.slots)
        program = driver.load_spirv(self.context, self.devices, code, module)
        if self._uses_cache() and (
            binaries := driver.binaries_of(program, self.context.devices)
        ):
            caches.put_spirv(module, self.match.slots, self.described, binaries)
            self._remember("cache", [module], binaries)
        return program, "spirv"
