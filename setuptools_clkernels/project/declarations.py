"""Turns `[tool.clkernels.kernels]` into programs."""

from __future__ import annotations

import importlib.util
import itertools
import math
import os
import posixpath
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from ..config import Project
from ..config.model import KernelSettings
from ..config.validation import key_path
from ..errors import ConfigError
from ..late_defines import slots
from ..runtime.errors import SourceError
from ..runtime.expansion import includes
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.expansion.headers import LEFT_OUT
from ..runtime.options import Options, from_defines, parse
from ..runtime.source import Links, SourceFile, read_source, search
from ..runtime.store import Launch
from .programs import SourceProgram

MATRIX_PROGRAMS = 10_000


@dataclass(frozen=True)
class Declared:
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...]
    files: dict[str, str]  # path -> text, for each source and header
    links: dict[str, str]  # a path as searched -> that in `files`, where links decide
    programs: tuple[SourceProgram, ...]  # the default variant first


def read_declarations(project: Project) -> dict[str, Declared]:
    declared, problems = {}, []
    for name, kernel in project.kernels.items():
        try:
            declared[name] = _declare(project, name, kernel)
        except (SourceError, OSError) as error:
            problems.append(f"{key_path('tool.clkernels.kernels', name)}: {error}")
    if problems:
        raise ConfigError("\n".join(problems))
    return declared


def _declare(project: Project, name: str, kernel: KernelSettings) -> Declared:
    root, variants = project.root, _variants(kernel)
    late_names = tuple(sorted({*project.settings.late_defines, *kernel.late_defines}))
    paths = [relative_path(root, path) for path in kernel.sources]
    folders = [relative_path(root, path) for path in kernel.include_dirs]
    for folder in folders:
        if not (root / folder).is_dir():
            raise SourceError(f"the include folder {_missing(root, folder)}")
    reader = _Reader(root, paths, folders)
    files = [reader.source(path) for path in paths]
    include_dirs = (*folders, PYOPENCL_HEADERS)
    find = search(include_dirs, reader.read, reader.locate)
    expansion = includes.expand(files, variants[0], find)
    for pattern in kernel.headers:  # a define given at run time may name these
        matches = root.glob(relative_path(root, pattern))
        if not (named := sorted(str(file) for file in matches if file.is_file())):
            raise SourceError(f"no file matches {pattern!r} in headers")
        for path in named:
            includes.expand([reader.source(relative_path(root, path))], variants[0], find)
    launches = [Launch("", (), size) for size in kernel.local_sizes]
    programs = []
    for options in variants:
        if expansion.computed_includes:
            expansion = includes.expand(files, options, find)
        program = SourceProgram.of(
            name, files, options, expansion, launches, kernel.targets
        )
        late = slots.find(files, options, expansion, find, late_names)
        programs.append(replace(program, late=late))
    if unset := slots.unset(kernel.late_defines, (program.late for program in programs)):
        raise SourceError(unset)
    return Declared(tuple(paths), include_dirs, reader.files, reader.links, tuple(programs))


def _variants(kernel: KernelSettings) -> list[Options]:
    options, folders = parse(" ".join(kernel.options))
    if folders:
        raise SourceError(f"move {folders[0]!r} from -I in options to include-dirs")
    if both := sorted(kernel.defines.keys() & kernel.matrix.keys()):
        raise SourceError(f"{both[0]} is in both defines and matrix; keep one")
    count = math.prod(map(len, kernel.matrix.values()))
    if count > MATRIX_PROGRAMS:
        raise SourceError(
            f"the matrix has {count:,} combinations, over the limit of "
            f"{MATRIX_PROGRAMS:,}; leave rare ones out, to be built from source"
        )
    options = options.overridden_by(from_defines(kernel.defines))
    return [
        options.overridden_by(from_defines(dict(zip(kernel.matrix, row, strict=True))))
        for row in itertools.product(*kernel.matrix.values())
    ]


def relative_path(root: Path, path: str) -> str:
    """Spell a declared path as the index stores it: the same on every machine."""
    path = path.replace("\\", "/")
    # On Windows, nothing relative leads to another drive.
    if Path(path).is_absolute() and Path(path).drive == root.drive:
        path = Path(os.path.relpath(path, root)).as_posix()
    return posixpath.normpath(path)


def _missing(root: Path, path: str) -> str:
    folder, name = posixpath.split(path)
    beside = [file.name for file in (root / folder).glob("*")]
    close = get_close_matches(name, beside, 1)
    if close and close != [name]:
        return f"{path} does not exist; did you mean {posixpath.join(folder, *close)}?"
    return f"{path} does not exist; paths are relative to pyproject.toml"


@cache
def pyopencl_headers() -> Path:
    spec = importlib.util.find_spec("pyopencl")  # importing it would load numpy
    assert spec is not None
    return Path(str(spec.origin)).with_name("cl").resolve()


class _Reader:
    """Reads one kernel's files, from the project and its declared folders only."""

    def __init__(self, root: Path, paths: list[str], folders: list[str]) -> None:
        self.root = root
        folders = [*map(posixpath.dirname, paths), *folders]
        self.allowed = [root, pyopencl_headers()]
        self.allowed += [(root / path).resolve() for path in (*paths, *folders)]
        self.files: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self._on_disk = Links()
        self._stored_paths: dict[str, str] = {}  # by the file's real place

    def locate(self, path: str) -> str | None:
        """Return the path under which a file is stored: as it is spelled, if that leads to it."""
        plain = stored = posixpath.normpath(path)
        real, real_of_plain = (self._on_disk.locate(self._file(p)) for p in (path, plain))
        if real:
            if real != real_of_plain:
                stored = relative_path(self.root, real)
            stored = self._stored_paths.setdefault(real, stored)
        elif real_of_plain:
            stored = ""
        if stored != plain:
            self.links[path] = stored
        return stored if real else None

    def _file(self, path: str) -> Path:
        top, _, rest = path.partition("/")
        return pyopencl_headers() / rest if top == PYOPENCL_HEADERS else self.root / path

    def source(self, path: str) -> SourceFile:
        if (text := self.read(path)) is None:
            raise SourceError(f"the source file {_missing(self.root, path)}")
        return SourceFile(path, text)

    def read(self, path: str) -> str | None:
        if path not in self.files:
            file = self._file(path)
            if (text := read_source(file)) is None:
                return None
            if Path(path).is_absolute():
                raise SourceError(f"{path} is an absolute path; give a relative one")
            self.files[path] = text if self._is_allowed(file) else LEFT_OUT
        return self.files[path]

    def _is_allowed(self, file: Path) -> bool:
        return any(map(file.resolve().is_relative_to, self.allowed))
