"""Turns the kernels that are declared in `[tool.clkernels.kernels]` into programs."""

from __future__ import annotations

import importlib.util
import itertools
import math
import os
import posixpath
from collections.abc import Sequence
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

MAX_PROGRAMS = 10_000  # from one matrix, or from one generator


@dataclass(frozen=True)
class Declared:
    """One declared kernel: its files, and a program for each combination of its defines."""

    sources: tuple[str, ...]
    include_dirs: tuple[str, ...]
    files: dict[str, str]  # the text of each source and header, by path
    # For each searched path that a symbolic link redirects: the path in `files`.
    links: dict[str, str]
    programs: tuple[SourceProgram, ...]  # the default variant comes first


def read_declarations(project: Project) -> dict[str, Declared]:
    """Read all declared kernels, by name. Raises one ConfigError that lists all problems."""
    declared = {}
    problems = []
    for name, kernel in project.kernels.items():
        try:
            declared[name] = _read_declaration(project, name, kernel)
        except (SourceError, OSError) as error:
            problems.append(f"{key_path('tool.clkernels.kernels', name)}: {error}")
    if problems:
        raise ConfigError("\n".join(problems))
    return declared


def relative_path(root: Path, path: str) -> str:
    """Return a path as the index stores it: relative to `root`, and with forward slashes."""
    path = path.replace("\\", "/")
    # On Windows, no relative path leads to another drive.
    if Path(path).is_absolute() and Path(path).drive == root.drive:
        path = Path(os.path.relpath(path, root)).as_posix()
    return posixpath.normpath(path)


@cache
def pyopencl_headers() -> Path:
    """Return the folder of the OpenCL C headers that come with pyopencl."""
    spec = importlib.util.find_spec("pyopencl")  # importing it would load numpy
    assert spec is not None
    return Path(str(spec.origin)).with_name("cl").resolve()


def _read_declaration(project: Project, name: str, kernel: KernelSettings) -> Declared:
    """Read one declared kernel. Raises SourceError or OSError."""
    root = project.root
    variants = _variants(kernel)
    paths = [relative_path(root, path) for path in kernel.sources]
    folders = _include_folders(root, kernel)
    include_dirs = (*folders, PYOPENCL_HEADERS)

    reader = _Reader(root, paths, folders)
    sources = [reader.source(path) for path in paths]
    find_header = search(include_dirs, reader.read, reader.locate)
    expansion = includes.expand(sources, variants[0], find_header)
    # A define that is given at run time may name these headers. Expanding them makes the
    # reader collect them, with all that they include.
    for pattern in kernel.headers:
        for path in _headers_matching(root, pattern):
            includes.expand([reader.source(path)], variants[0], find_header)

    late_names = tuple(sorted({*project.settings.late_defines, *kernel.late_defines}))
    launches = [Launch("", (), size) for size in kernel.local_sizes]
    programs = []
    for options in variants:
        if expansion.computed_includes:  # the defines choose among headers
            expansion = includes.expand(sources, options, find_header)
        program = SourceProgram.of(
            name, sources, options, expansion, launches, kernel.targets
        )
        late = slots.find(sources, options, expansion, find_header, late_names)
        programs.append(replace(program, late=late))
    if problem := slots.unset(kernel.late_defines, (program.late for program in programs)):
        raise SourceError(problem)
    return Declared(
        sources=tuple(paths),
        include_dirs=include_dirs,
        files=reader.files,
        links=reader.links,
        programs=tuple(programs),
    )


def _variants(kernel: KernelSettings) -> list[Options]:
    """Return the build options for each combination of values in a kernel's `matrix`."""
    options, folders = parse(" ".join(kernel.options))
    if folders:
        raise SourceError(f"move {folders[0]!r} from -I in options to include-dirs")
    duplicates = sorted(kernel.defines.keys() & kernel.matrix.keys())
    if duplicates:
        raise SourceError(f"{duplicates[0]} is in both defines and matrix; keep one")
    count = math.prod(len(values) for values in kernel.matrix.values())
    if count > MAX_PROGRAMS:
        raise SourceError(
            f"the matrix has {count:,} combinations, over the limit of "
            f"{MAX_PROGRAMS:,}; leave rare ones out, to be built from source"
        )
    common = options.overridden_by(from_defines(kernel.defines))
    variants = []
    for values in itertools.product(*kernel.matrix.values()):
        defines = dict(zip(kernel.matrix, values, strict=True))
        variants.append(common.overridden_by(from_defines(defines)))
    return variants


def _include_folders(root: Path, kernel: KernelSettings) -> list[str]:
    """Return a kernel's `include-dirs` as relative paths. Raises SourceError if one is missing."""
    folders = [relative_path(root, path) for path in kernel.include_dirs]
    for folder in folders:
        if not (root / folder).is_dir():
            raise SourceError(f"the include folder {_describe_missing(root, folder)}")
    return folders


def _headers_matching(root: Path, pattern: str) -> list[str]:
    """Return the relative paths of the files that match one pattern in `headers`."""
    matches = root.glob(relative_path(root, pattern))
    files = sorted(str(file) for file in matches if file.is_file())
    if not files:
        raise SourceError(f"no file matches {pattern!r} in headers")
    return [relative_path(root, file) for file in files]


def _describe_missing(root: Path, path: str) -> str:
    """Return a message that `path` does not exist, with a similar name if there is one."""
    folder, name = posixpath.split(path)
    neighbours = [file.name for file in (root / folder).glob("*")]
    similar = get_close_matches(name, neighbours, n=1)
    if similar and similar[0] != name:
        return f"{path} does not exist; did you mean {posixpath.join(folder, similar[0])}?"
    return f"{path} does not exist; paths are relative to pyproject.toml"


class _Reader:
    """Reads the files of one declared kernel, and collects them in `files`.

    A file outside the project and the declared folders may be private, so its text is
    replaced with LEFT_OUT.
    """

    def __init__(self, root: Path, sources: Sequence[str], folders: Sequence[str]) -> None:
        self.root = root
        self.files: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self._on_disk = Links()
        self._stored_paths: dict[str, str] = {}  # by the file's real path
        self._allowed = [root, pyopencl_headers()]
        source_folders = [posixpath.dirname(source) for source in sources]
        for path in (*sources, *source_folders, *folders):
            self._allowed.append((root / path).resolve())

    def locate(self, path: str) -> str | None:
        """Return the path under which a file is stored, or None if the file does not exist.

        This is normally the normalized `path`. Symbolic links can make it differ, because
        `link/../a.h` need not be `a.h`. Each such case is added to `links`.
        """
        normalized = posixpath.normpath(path)
        real_path = self._on_disk.locate(self._file(path))
        real_path_of_normalized = self._on_disk.locate(self._file(normalized))
        if not real_path:
            if real_path_of_normalized:
                self.links[path] = ""  # the normalized path would find a file by mistake
            return None

        if real_path == real_path_of_normalized:
            stored = normalized
        else:
            stored = relative_path(self.root, real_path)
        # A file that several paths lead to is stored once, under the first path.
        stored = self._stored_paths.setdefault(real_path, stored)
        if stored != normalized:
            self.links[path] = stored
        return stored

    def source(self, path: str) -> SourceFile:
        """Read a file that must exist. Raises SourceError if it is missing."""
        text = self.read(path)
        if text is None:
            raise SourceError(f"the source file {_describe_missing(self.root, path)}")
        return SourceFile(path, text)

    def read(self, path: str) -> str | None:
        """Return a file's text and add it to `files`, or return None if it does not exist."""
        if path in self.files:
            return self.files[path]
        file = self._file(path)
        text = read_source(file)
        if text is None:
            return None
        if Path(path).is_absolute():
            raise SourceError(f"{path} is an absolute path; give a relative one")
        self.files[path] = text if self._is_allowed(file) else LEFT_OUT
        return self.files[path]

    def _file(self, path: str) -> Path:
        """Return the location on disk of a stored path."""
        top_folder, _, rest = path.partition("/")
        if top_folder == PYOPENCL_HEADERS:
            return pyopencl_headers() / rest
        return self.root / path

    def _is_allowed(self, file: Path) -> bool:
        real_file = file.resolve()
        return any(real_file.is_relative_to(allowed) for allowed in self._allowed)
