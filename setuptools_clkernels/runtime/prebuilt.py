"""Tries a program's artifacts on a context, best first, until one loads."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from . import limits
from .errors import DamagedDataError, DamagedDataWarning, NoArtifactError
from .opencl import driver
from .opencl.cache import Cache
from .opencl.devices import Device, describe
from .opencl.driver import Handle, RefusedError
from .origins import Origin
from .source.identity import digest
from .store.entries import Artifact, ProgramRecord, encode
from .store.index import Index
from .store.selection import FORMATS, allowed_formats, select

if TYPE_CHECKING:
    import pyopencl as cl

logger = logging.getLogger("clkernels")

CACHE_BYTES = 256 * limits.MIB
# Through these a user adds options to each source build, unseen by pyopencl.
_OPTION_VARIABLES = {
    "pocl": ("POCL_EXTRA_BUILD_FLAGS",),
    "amd": ("AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"),
}


def warn_of_damage(error: DamagedDataError) -> None:
    warnings.warn(
        f"{error}; going on without it. Reinstall the package if this recurs.",
        DamagedDataWarning,
        stacklevel=2,
    )


def miss(reason: str) -> tuple[None, Origin]:
    return None, Origin("source", None, (("prebuilt code", reason),))


def settle(name: str, found: Origin) -> None:
    """Report a choice, and refuse a source build that is not allowed."""
    if found.format == "source" and "source" not in allowed_formats():
        reasons = "".join(f"\n  {what}: {why}" for what, why in found.passed_over)
        raise NoArtifactError(
            f"{name}: nothing prebuilt can be used. Add `source` to "
            f"CLKERNELS_FORMATS, or unset it, to build from source.{reasons}"
        )
    report(name, found)


def report(name: str, found: Origin) -> None:
    logger.info("%s: %s", name, found)


def caches_spirv_itself(device: Device) -> bool:
    # Asking PoCL for a binary would also make it compile every kernel.
    return device.driver in ("pocl", "nvidia", "rusticl") or (
        device.driver == "intel" and device.is_gpu
    )


_Load = Callable[[], tuple[Handle | None, str]]


class Attempt:
    """Choosing is cheap: nothing is read before `load_best`."""

    def __init__(
        self,
        index: Index,
        record: ProgramRecord,
        context: cl.Context,
        devices: list[cl.Device],
    ) -> None:
        self.index = index
        self.context = context
        self.devices = devices
        self.formats = allowed_formats()
        self.passed_over: dict[tuple[str, str], None] = {}  # an ordered set
        self.fitting: list[list[Artifact]] = []
        # The cache holds compiled SPIR-V, so allowing it keeps SPIR-V in the running.
        considered = self.formats | ({"spirv"} if "cache" in self.formats else set())
        for device in map(describe, devices):
            fitting, rejected = select(record.artifacts, device, considered)
            self.fitting.append(fitting)
            where = f" on {device.name}" if len(devices) > 1 else ""
            for artifact, reason in rejected:
                self.passed_over[artifact.target + where, reason] = None
        if not record.artifacts:
            self.passed_over["prebuilt code", "no target built this program"] = None

    def has_candidates(self) -> bool:
        return any(self._candidates())

    def load_best(self) -> tuple[Handle | None, Origin]:
        """The loaded program and its origin, or None and why source must serve."""
        for label, target, load in self._candidates():
            try:
                handle, loaded_format = load()
            except DamagedDataError as error:
                warn_of_damage(error)
                self.passed_over[label, str(error)] = None
            except RefusedError as error:
                self.passed_over[label, str(error)] = None
            else:
                if handle is not None:
                    return handle, Origin(loaded_format, target, tuple(self.passed_over))
        return self.miss()

    def miss(self) -> tuple[None, Origin]:
        return None, Origin("source", None, tuple(self.passed_over))

    def _candidates(self) -> Iterator[tuple[str, str, _Load]]:
        """OpenCL makes a program from a binary for each device, or from one module."""
        for variable in _OPTION_VARIABLES.get(describe(self.devices[0]).driver, ()):
            if os.environ.get(variable, "").strip():
                reason = f"{variable} changes what a source build means"
                self.passed_over["prebuilt code", reason] = None
                return
        binaries = [[a for a in own if a.format != "spirv"] for own in self.fitting]
        if all(binaries):
            for rank in range(max(map(len, binaries))):
                chosen = [own[min(rank, len(own) - 1)] for own in binaries]
                target = "+".join(dict.fromkeys(a.target for a in chosen))
                yield target, target, partial(self._from_binaries, chosen)
        else:
            self._pass_over_unshared([a for own in binaries for a in own])
        modules = [a for own in self.fitting for a in own if a.format == "spirv"]
        if len(modules) < len(self.devices):
            self._pass_over_unshared(modules)
            return
        cache = Cache("drivers-1", CACHE_BYTES) if self._uses_cache() else None
        if cache:
            yield "cache", "spirv", partial(self._from_cache, modules[0], cache)
        if "spirv" in self.formats:
            yield "spirv", "spirv", partial(self._from_spirv, modules[0], cache)
        else:
            self.passed_over["spirv", "CLKERNELS_FORMATS does not allow spirv"] = None

    def _pass_over_unshared(self, artifacts: Sequence[Artifact]) -> None:
        reason = "another device of the context has nothing of this kind"
        self.passed_over.update(((a.target, reason), None) for a in artifacts)

    def _from_binaries(self, chosen: list[Artifact]) -> tuple[Handle, str]:
        binaries = [self.index.read(artifact.digest) for artifact in chosen]
        handle = driver.load_binaries(self.context, self.devices, binaries, chosen[0])
        if describe(self.devices[0]).driver == "intel" and driver.was_recompiled(
            handle, self.devices
        ):
            reason = "the driver recompiled it from the SPIR-V inside"
            self.passed_over[f"the native code of {chosen[0].target}", reason] = None
            return handle, "spirv"
        return handle, max((a.format for a in chosen), key=FORMATS.index)

    def _uses_cache(self) -> bool:
        disabled = os.environ.get("PYOPENCL_NO_CACHE", "").lower()
        return (
            "cache" in self.formats
            and disabled in ("", "0", "n", "no", "f", "false", "off")
            and not any(caches_spirv_itself(describe(d)) for d in self.devices)
        )

    def _from_cache(self, module: Artifact, cache: Cache) -> tuple[Handle | None, str]:
        binaries = [cache.get(_cache_key(module, device)) for device in self.devices]
        if len(found := [binary for binary in binaries if binary]) < len(binaries):
            return None, "cache"
        # This very driver made it, and created each kernel then: one check is enough.
        module = module._replace(kernels=module.kernels[:1])
        return driver.load_binaries(self.context, self.devices, found, module), "cache"

    def _from_spirv(self, module: Artifact, cache: Cache | None) -> tuple[Handle, str]:
        import pyopencl as cl

        code = self.index.read(module.digest)
        handle = driver.load_spirv(self.context, self.devices, code, module)
        if cache:
            try:
                devices = handle.get_info(cl.program_info.DEVICES)
                binaries = handle.get_info(cl.program_info.BINARIES)
            except cl.Error as error:
                logger.debug("the driver gave no binary to keep: %s", error)
            else:
                for device, binary in zip(devices, binaries, strict=True):
                    if binary:
                        cache.put(_cache_key(module, device), binary)
                cache.trim()
        return handle, "spirv"


def _cache_key(module: Artifact, device: cl.Device) -> str:
    return digest(encode([module.digest, module.build_flags, describe(device).identity]))
