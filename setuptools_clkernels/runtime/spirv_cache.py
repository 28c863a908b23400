"""Keeps what a driver made of SPIR-V. pyopencl does that for source builds only."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import limits
from .opencl.cache import Cache, logger
from .opencl.devices import Device, describe
from .source.identity import digest
from .store.entries import Artifact, encode

if TYPE_CHECKING:
    import pyopencl as cl

CACHE_BYTES = 256 * limits.MIB

_Slots = Sequence[tuple[str, str]]


def is_wanted(devices: Sequence[Device]) -> bool:
    disabled = os.environ.get("PYOPENCL_NO_CACHE", "").lower()
    is_enabled = disabled in ("", "0", "n", "no", "f", "false", "off")
    return is_enabled and not any(map(_caches_itself, devices))


def get(module: Artifact, slots: _Slots, devices: Sequence[Device]) -> list[bytes]:
    """A binary for each device, or nothing."""
    binaries = [_cache().get(_key(module, slots, device)) for device in devices]
    found = [binary for binary in binaries if binary]
    return found if len(found) == len(binaries) else []


def put(module: Artifact, slots: _Slots, program: cl.Program) -> None:
    import pyopencl as cl

    try:
        made = list(zip(program.devices, program.binaries, strict=True))
    except cl.Error as error:
        logger.debug("the driver gave no binary to keep: %s", error)
        return
    cache = _cache()
    for device, binary in made:
        if binary:
            cache.put(_key(module, slots, describe(device)), binary)
    cache.trim()


def _caches_itself(device: Device) -> bool:
    # Asking PoCL for a binary would also make it compile every kernel.
    return device.driver in ("pocl", "nvidia", "rusticl") or (
        device.driver == "intel" and device.is_gpu
    )


def _cache() -> Cache:
    return Cache("drivers-1", CACHE_BYTES)


def _key(module: Artifact, slots: _Slots, device: Device) -> str:
    return digest(encode([module.digest, module.build_flags, device.identity, *slots]))
