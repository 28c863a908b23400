"""The loader's two caches: what `warm` built, and what a driver made of SPIR-V."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from .core import limits
from .core.opencl.cache import Cache, are_enabled, this_system
from .core.opencl.devices import Device
from .core.source.identity import digest
from .core.store.entries import Artifact, ProgramRecord, encode

SPIRV_BYTES, WARMED_BYTES = 256 * limits.MIB, 4096 * limits.MIB

_Slots = Sequence[tuple[str, str]]


def warmed() -> Cache:
    """An entry is the name of one kernel, a newline, and the driver's binary."""
    return Cache("warmed-1", WARMED_BYTES)


def warmed_key(record: ProgramRecord, device: Device, *, for_image: bool) -> str:
    """`for_image`: with no Linux kernel in it, since a container runs on its host's."""
    kernel, *system = this_system()
    kernel = "" if for_image and sys.platform == "linux" else kernel
    program = [record.key, record.launches]
    return digest(
        encode([program, device.identity, sorted(device.features), system, kernel])
    )


def warmed_keys(record: ProgramRecord, devices: Sequence[Device]) -> list[str]:
    """That of an entry for each device, or nothing."""
    if not (are_enabled() and (cache := warmed()).exists()):
        return []
    for for_image in (False, True):
        keys = [warmed_key(record, device, for_image=for_image) for device in devices]
        if all(map(cache.has, keys)):
            return keys
    return []


def get_warmed(keys: Sequence[str]) -> list[tuple[str, bytes]]:
    """A kernel's name and a binary for each key, or nothing."""
    entries = [entry.partition(b"\n") for entry in map(warmed().get, keys) if entry]
    found = [(kernel.decode(), binary) for kernel, _, binary in entries]
    return found if len(found) == len(keys) else []


def keeps_spirv(devices: Sequence[Device]) -> bool:
    """Wherever pyopencl keeps what a driver made of source. It does not, of SPIR-V."""
    return are_enabled() and not any(device.caches_itself for device in devices)


def get_spirv(module: Artifact, slots: _Slots, devices: Sequence[Device]) -> list[bytes]:
    """A binary for each device, or nothing."""
    binaries = [_of_spirv().get(_spirv_key(module, slots, device)) for device in devices]
    found = [binary for binary in binaries if binary]
    return found if len(found) == len(binaries) else []


def put_spirv(
    module: Artifact, slots: _Slots, devices: Sequence[Device], binaries: Sequence[bytes]
) -> None:
    for device, binary in zip(devices, binaries, strict=True):
        _of_spirv().put(_spirv_key(module, slots, device), binary)


def _of_spirv() -> Cache:
    return Cache("drivers-1", SPIRV_BYTES)


def _spirv_key(module: Artifact, slots: _Slots, device: Device) -> str:
    return digest(encode([module.digest, module.build_flags, device.identity, slots]))
