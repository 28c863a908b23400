"""Reads a wheel that is to get prebuilt code, and checks that it can."""

from __future__ import annotations

import csv
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from email.parser import BytesHeaderParser
from pathlib import Path, PurePosixPath
from tokenize import TokenError

from wheel.wheelfile import WheelError, WheelFile

from ..build.embed import FOLDER, STAND_IN_MARK
from ..build.other_releases import AnyIndex
from ..config.layout import AUXILIARY_FOLDER
from ..config.load import outermost_packages
from ..errors import ClKernelsError
from ..project.inputs import Inputs
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.store import INDEX_FILE
from .init_file import with_call

# The errors with which `wheel` and `zipfile` report a damaged file.
_DAMAGE = WheelError, zipfile.BadZipFile, zlib.error, csv.Error, EOFError, ValueError
_PATCH_CALL = re.compile(rb"(?m)^[ \t]*[\w.]*patch_pyopencl\(")
_DECLARES_NAMESPACE = re.compile(rb"\b(extend_path|declare_namespace)\(")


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
        self.package, self.package_folder = self._find_package(package)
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
    def has_index(self) -> bool:
        """Whether the package has a real loader, with its programs."""
        return f"{self.loader_folder}/{INDEX_FILE}" in self.names

    @property
    def calls_the_patch(self) -> bool:
        """Whether one of the modules that the package's users import calls `patch_pyopencl`."""
        for entry, data in self.entries():
            path = PurePosixPath(entry.filename)
            is_own = path.suffix == ".py" and not self.is_of_loader(entry.filename)
            if is_own and not _is_auxiliary(path.parent.parts) and _PATCH_CALL.search(data):
                return True
        return False

    def check_declarations(self, inputs: Inputs) -> None:
        """Raise ClKernelsError unless `inputs` declares each kernel as this wheel does.

        The wheel's loader is replaced, and `load_kernel` must still give the same kernels.
        """
        if not self.has_index:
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

    def _find_package(self, chosen: str | None) -> tuple[str, str]:
        """Return the name of the package that gets the code, and its folder in the wheel."""
        folders = _package_folders(self.names)
        if chosen in folders:
            return chosen, folders[chosen]
        # Other distributions install their own copy of a namespace's `__init__.py`.
        own = [
            name
            for name, folder in folders.items()
            if not _DECLARES_NAMESPACE.search(self.read(f"{folder}/__init__.py"))
        ]
        candidates = sorted(outermost_packages(own))
        if not chosen and len(candidates) == 1:
            (only,) = candidates
            if not _is_auxiliary(only.split(".")):
                return only, folders[only]
        if not candidates:
            raise ClKernelsError(
                f"{self.file} has no package with an __init__.py, so nothing could find the "
                "code; `clkernels pack` makes a separate wheel that needs none"
            )
        if chosen:
            cause = f"no package {chosen} with an __init__.py"
        elif len(candidates) > 1:
            cause = "several packages"
        else:
            cause = "no package that its users are sure to import"
        raise ClKernelsError(
            f"{self.file} has {cause}; choose one with --package: {', '.join(candidates)}"
        )

    def _check_package(self) -> None:
        """Raise ClKernelsError if the package would lose a file, or would not run our call."""
        if self.package == "pyopencl":
            raise ClKernelsError(
                "pyopencl cannot patch itself while it is imported; use `clkernels pack`"
            )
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
        if self.has_index:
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


def _is_auxiliary(folders: Iterable[str]) -> bool:
    """Tell whether a path goes through a folder such as `tests` or `examples`."""
    return any(map(AUXILIARY_FOLDER.fullmatch, folders))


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
