"""Reads a wheel that is to get prebuilt code, and checks that it can."""

from __future__ import annotations

import csv
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from email.parser import BytesHeaderParser
from pathlib import Path, PurePosixPath
from tokenize import TokenError

from wheel.wheelfile import WheelError, WheelFile

from ..build.embed import FOLDER, STAND_IN_MARK
from ..build.other_releases import AnyIndex
from ..config.load import outermost_packages
from ..errors import ClKernelsError
from ..project.inputs import Inputs
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.store import INDEX_FILE
from .init_file import with_call

# The errors with which `wheel` and `zipfile` report a damaged file.
_DAMAGE = WheelError, zipfile.BadZipFile, zlib.error, csv.Error, EOFError, ValueError


class FinishedWheel:
    """The wheel in `file`. `package` gets the code, and by default is the only one there.

    Raises ClKernelsError if the file is no sound wheel, or if the package is not clear.
    """

    def __init__(self, file: Path, package: str | None) -> None:
        self.file = file
        if file.suffix != ".whl":
            raise ClKernelsError(
                f"{file} is not a wheel; give only .whl files, and publish an sdist as it is"
            )
        try:
            with WheelFile(file) as archive:
                _check_whole(archive)
                self.names = archive.namelist()
                self.dist_info = archive.dist_info_path
                metadata = archive.read(f"{self.dist_info}/METADATA")
        except _DAMAGE as error:
            raise ClKernelsError(f"{file} is not a sound wheel: {error}") from None
        self.platform = file.stem.rpartition("-")[2]
        self.requires_python = BytesHeaderParser().parsebytes(metadata)["Requires-Python"]
        self.package_folder = self._find_package(package)
        self.init_file = f"{self.package_folder}/__init__.py"
        self.loader_folder = f"{self.package_folder}/{FOLDER}"
        self._check_package()
        try:
            self.init_with_call = with_call(self.read(self.init_file))
        except (SyntaxError, TokenError, ValueError) as error:
            raise ClKernelsError(
                f"{self.init_file} in {file} is not valid Python: {error}"
            ) from None

    def read(self, name: str) -> bytes:
        """Return the content of one file in the wheel."""
        with zipfile.ZipFile(self.file) as archive:
            return archive.read(name)

    def entries(self) -> Iterator[tuple[zipfile.ZipInfo, bytes]]:
        """Yield each entry of the wheel with its content, in order."""
        with zipfile.ZipFile(self.file) as archive:
            for entry in archive.infolist():
                yield entry, archive.read(entry)

    def is_of_loader(self, name: str) -> bool:
        """Tell whether a file belongs to the wheel's loader, or to the stand-in for it."""
        return (
            name.startswith(f"{self.loader_folder}/") or name == f"{self.loader_folder}.py"
        )

    @property
    def has_loader(self) -> bool:
        """Whether the package has a loader already, or the stand-in for one."""
        return any(map(self.is_of_loader, self.names))

    @property
    def calls_the_patch(self) -> bool:
        """Whether one of the wheel's own modules mentions `patch_pyopencl`."""
        for entry, data in self.entries():
            is_own = entry.filename.endswith(".py") and f"/{FOLDER}" not in entry.filename
            if is_own and b"patch_pyopencl" in data:
                return True
        return False

    def check_declarations(self, inputs: Inputs) -> None:
        """Raise ClKernelsError unless `inputs` declares each kernel as this wheel does.

        The wheel's loader is replaced, and `load_kernel` must still give the same kernels.
        """
        if f"{self.loader_folder}/{INDEX_FILE}" not in self.names:
            return
        with zipfile.ZipFile(self.file) as archive:
            index = AnyIndex(zipfile.Path(archive, f"{self.loader_folder}/"))
            for name in index.declarations:
                if not _is_declared_alike(name, index, inputs):
                    raise ClKernelsError(
                        f"{self.file} has the declared kernel {name}, which is missing or "
                        "different here; run this in the project's folder, at the commit "
                        "from which the wheel was built"
                    )

    def _find_package(self, chosen: str | None) -> str:
        """Return the folder, inside the wheel, of the package that gets the code."""
        folders = _package_folders(self.names)
        candidates = sorted(outermost_packages(folders))
        if chosen in folders:
            return folders[chosen]
        if not chosen and len(candidates) == 1:
            return folders[candidates[0]]
        if not candidates:
            raise ClKernelsError(
                f"{self.file} has no package with an __init__.py, so nothing could find the "
                "code; `clkernels pack` makes a separate wheel that needs none"
            )
        cause = f"no package {chosen} with an __init__.py" if chosen else "several packages"
        raise ClKernelsError(
            f"{self.file} has {cause}; choose one with --package: {', '.join(candidates)}"
        )

    def _check_package(self) -> None:
        """Raise ClKernelsError if the package would lose a file, or would not run our call."""
        if self.has_loader and not self._loader_is_ours():
            raise ClKernelsError(
                f"{self.file} has a {self.loader_folder} that was not written by clkernels, "
                "which needs that name"
            )
        for name in self.names:
            is_init = name.startswith(f"{self.package_folder}/__init__.")
            if is_init and name.endswith((".so", ".pyd")):
                raise ClKernelsError(
                    f"{self.file} has {name}, which Python runs in place of __init__.py; "
                    "choose a subpackage with --package"
                )

    def _loader_is_ours(self) -> bool:
        if f"{self.loader_folder}/{INDEX_FILE}" in self.names:
            return True
        files = [n for n in self.names if self.is_of_loader(n) and not n.endswith("/")]
        return all(STAND_IN_MARK in self.read(name) for name in files)


def _check_whole(archive: WheelFile) -> None:
    """Raise one of the errors in `_DAMAGE` unless the wheel's files match its RECORD."""
    counts = Counter(archive.namelist())
    for name, count in counts.items():
        if count > 1:
            raise WheelError(f"it has {name} {count} times")
        archive.read(name)  # this checks the file's hash
    record = archive.read(archive.record_path).decode()
    needed = [f"{archive.dist_info_path}/{name}" for name in ("METADATA", "WHEEL")]
    needed += [name for name, hashed, _ in csv.reader(record.splitlines()) if hashed]
    for name in needed:
        if name not in counts:
            raise WheelError(f"it lacks {name}")


def _package_folders(names: list[str]) -> dict[str, str]:
    """Return the folder of each package that has an `__init__.py`, by import name."""
    folders = {}
    for path in map(PurePosixPath, names):
        parts = path.parent.parts
        if parts[1:2] in [("purelib",), ("platlib",)] and parts[0].endswith(".data"):
            parts = parts[2:]  # these two are installed where the wheel's root is
        is_importable = parts and all(part.isidentifier() for part in parts)
        if path.name == "__init__.py" and is_importable and FOLDER not in parts:
            folders[".".join(parts)] = str(path.parent)
    return folders


def _is_declared_alike(name: str, index: AnyIndex, inputs: Inputs) -> bool:
    """Tell whether a kernel has the same sources and options in an index and in a project."""
    if name not in inputs.declared:
        return False
    ours = inputs.declared[name]
    theirs = index.declaration(name)
    their_files = {path: index.read_text(text) for path, text in theirs.files.items()}
    return (
        _without_pyopencl_headers(their_files) == _without_pyopencl_headers(ours.files)
        and list(theirs.sources) == list(ours.sources)
        and theirs.options == ours.programs[0].options
    )


def _without_pyopencl_headers(files: Mapping[str, str]) -> dict[str, str]:
    """Leave out the files that follow the installed release of pyopencl."""
    return {p: text for p, text in files.items() if not p.startswith(PYOPENCL_HEADERS)}
