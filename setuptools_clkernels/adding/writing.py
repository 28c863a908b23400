"""Writes a copy of each finished wheel, with the loader and the code that suits its platform."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.tags import platform_tags
from wheel.wheelfile import WheelFile

from ..build.distributions import platform_tag, useless_families
from ..build.embed import LICENSE_FILE, NOTICES_FILE, loader_folder
from ..build.pipeline import Build
from ..build.store import zip_entry
from ..errors import ClKernelsError
from . import metadata
from .finished_wheel import FinishedWheel

# RECORD is written again, which makes any signature of it invalid.
_RECORD_FILES = ("RECORD", "RECORD.jws", "RECORD.p7s")


def check_destinations(wheels: Sequence[FinishedWheel], into: Path) -> None:
    """Raise ClKernelsError unless each wheel can get a file of its own in the folder `into`."""
    for path in (into, *into.parents):
        if path.is_file():
            raise ClKernelsError(f"cannot write into {into}: {path} is a file")
    names = [wheel.file.name for wheel in wheels]
    for wheel in wheels:
        destination = into / wheel.file.name
        if destination.exists() and destination.samefile(wheel.file):
            raise ClKernelsError(
                f"{wheel.file} would be overwritten; give --into another folder"
            )
        if names.count(wheel.file.name) > 1:
            raise ClKernelsError(f"two of the wheels are named {wheel.file.name}")


def write_wheels(wheels: Sequence[FinishedWheel], built: Build, into: Path) -> list[Path]:
    """Write the new wheels into the folder `into`, and return their paths.

    No wheel appears there before all of them are complete.
    """
    into.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".clkernels-", dir=into) as scratch:
        files = [_write_wheel(wheel, built, Path(scratch)) for wheel in wheels]
        return [file.replace(into / file.name) for file in files]


def _write_wheel(wheel: FinishedWheel, built: Build, folder: Path) -> Path:
    built = built.without(_useless_families(wheel))
    added, licence_paths = _our_files(wheel, built)
    name = wheel.file.name

    metadata_file = f"{wheel.dist_info}/METADATA"
    edited = {
        metadata_file: metadata.with_licence_files(wheel.read(metadata_file), licence_paths)
    }
    if _needs_the_call(wheel, built):
        edited[wheel.init_file] = wheel.init_with_call
    if wheel.platform == "any" and "host" in built.vendors:
        platform, remarks = platform_tag(built.inputs.project.settings, built.vendors)
        remarks.print()
        if platform:
            name = name.removesuffix("any.whl") + f"{platform}.whl"
            tags_file = f"{wheel.dist_info}/WHEEL"
            edited[tags_file] = metadata.with_platform(wheel.read(tags_file), platform)

    _copy(wheel, folder / name, edited, added)
    return folder / name


def _useless_families(wheel: FinishedWheel) -> set[str]:
    """Return the families of targets whose code no user of this wheel can run."""
    families = useless_families(wheel.platform)
    if {"any", *platform_tags()}.isdisjoint(wheel.platform.split(".")):
        return families | {"host"}  # that code is for this machine's platform only
    return families


def _our_files(wheel: FinishedWheel, built: Build) -> tuple[dict[str, bytes], list[str]]:
    """Return the files to add by path, and the names by which METADATA lists the licences."""
    files = {}
    licence_paths = []
    for name, data in loader_folder(built.store, built.notices).items():
        path = f"{wheel.loader_folder}/{name}"
        if name in (LICENSE_FILE, NOTICES_FILE):
            licence_paths.append(path)
            path = f"{wheel.dist_info}/licenses/{path}"
        files[path] = data
    return files, licence_paths


def _needs_the_call(wheel: FinishedWheel, built: Build) -> bool:
    """Tell whether the package would not use its code without our call of `patch_pyopencl`."""
    if not wheel.has_loader:
        return True
    # With a loader, the package finds its declared kernels by name.
    has_other_programs = any(
        name not in built.inputs.declared for p in built.programs for name in p.names
    )
    return has_other_programs and not wheel.calls_the_patch


def _copy(
    wheel: FinishedWheel,
    destination: Path,
    edited: Mapping[str, bytes],
    added: Mapping[str, bytes],
) -> None:
    """Copy a wheel without its earlier loader, and with some files edited and some added."""
    records = [f"{wheel.dist_info}/{name}" for name in _RECORD_FILES]
    entries = []
    for entry, data in wheel.entries():
        name = entry.filename
        is_ours = wheel.is_of_loader(name.removeprefix(f"{wheel.dist_info}/licenses/"))
        if not is_ours and name not in records:
            entries.append((entry, edited.get(name, data)))
    entries += [(zip_entry(name), data) for name, data in added.items()]
    # The wheel format recommends that the metadata come last.
    entries.sort(key=lambda pair: pair[0].filename.startswith(f"{wheel.dist_info}/"))

    with _ReproducibleWheel(destination, "w") as output:
        # `wheel` guesses this from the file's name, whose letters may differ in case.
        output.record_path = records[0]
        for entry, data in entries:
            output.writestr(entry, data)


class _ReproducibleWheel(WheelFile):
    """Writes a wheel whose RECORD has a fixed date, and lists no folders."""

    def writestr(self, entry: str | zipfile.ZipInfo, data: Any, *_: Any, **__: Any) -> None:  # type: ignore[override]
        if isinstance(entry, str):
            entry = zip_entry(entry)
        mode = entry.external_attr
        if entry.is_dir():
            zipfile.ZipFile.writestr(self, entry, data)
        else:
            super().writestr(entry, data)
        entry.external_attr = mode  # zipfile has set 0600 if the entry had no mode
