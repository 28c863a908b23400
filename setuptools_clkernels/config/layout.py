"""Finds a project's package for `clkernels init`, without running any of the project's code."""

from __future__ import annotations

import ast
import configparser
import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from ..errors import ConfigError

# Folders that may look like packages, but that a project's users do not import.
AUXILIARY_FOLDER = re.compile(
    r"tests?|testing|docs?|examples?|benchmarks?|scripts?|tools|build"
)


class Package(NamedTuple):
    """A package's import name, and its folder in the project."""

    name: str
    folder: Path


class Layout:
    """Knows where the project in the working folder keeps its packages.

    `setting` is a function that reads a value from the project's pyproject.toml.
    """

    def __init__(self, setting: Callable[..., Any]) -> None:
        self._setting = setting
        self._package_dir = {
            **_package_dir_in_setup_py(),
            **_package_dir_in_setup_cfg(),
            **(setting("tool", "setuptools", "package-dir") or {}),
        }

    def find_package(self, requested: str | None) -> Package:
        """Return the package that gets the kernels. `requested` is the value of `--package`.

        Raises ConfigError if the project has no package, or several that could be meant.
        """
        name = self._setting("tool", "clkernels", "package") or requested
        if requested and requested != name:
            raise ConfigError(
                f"tool.clkernels.package is already {name}, not {requested}; "
                "change it in pyproject.toml, or leave out --package"
            )
        if name:
            return Package(name, self._folder_of(name))
        return self._guess_package()

    def _guess_package(self) -> Package:
        """Return the package that is named after the project, or else the only package."""
        project_name = canonicalize_name(self._setting("project", "name") or "")
        shipped = []
        named_after_project = []
        for name, folder in self._top_level_packages().items():
            if AUXILIARY_FOLDER.fullmatch(name):
                continue
            shipped.append(Package(name, folder))
            if canonicalize_name(name) == project_name:
                named_after_project.append(Package(name, folder))
        candidates = named_after_project or shipped
        if len(candidates) != 1:
            names = sorted(package.name for package in candidates)
            raise ConfigError(
                "it is not clear which package gets the kernels; choose one with "
                f"--package NAME (found: {', '.join(names) or 'none'})"
            )
        return candidates[0]

    def _top_level_packages(self) -> dict[str, Path]:
        """Return the folder of each top-level package, by the package's name."""
        packages = {}
        for name, folder in self._package_dir.items():
            if name.isidentifier():
                packages[name] = Path(folder)
        if packages:
            return packages
        # The most likely folder is searched last, so that its packages replace the others.
        for parent in reversed(self._search_folders()):
            for file in parent.glob("*/__init__.py"):
                packages[file.parent.name] = file.parent
        return packages

    def _search_folders(self) -> list[Path]:
        """List the folders that may contain top-level packages, the most likely first."""
        where = self._setting("tool", "setuptools", "packages", "find", "where")
        hatch = self._setting("tool", "hatch", "build", "targets", "wheel", "packages")
        folders = [self._package_dir.get("")]
        folders += where or ()
        folders += [Path(package).parent for package in hatch or ()]
        folders += ["src", "."]
        return [Path(folder) for folder in folders if folder]

    def _folder_of(self, name: str) -> Path:
        """Return the folder of the package with this import name, or raise ConfigError."""
        if name in self._package_dir:
            return Path(self._package_dir[name])
        top_name, *inner_names = name.split(".")
        for top_folder in self._possible_folders(top_name):
            folder = top_folder.joinpath(*inner_names)
            if folder.is_dir():
                return folder
        raise ConfigError(
            f"no folder of the package {name} was found; if it exists, give its parent "
            "folder as `where` in [tool.setuptools.packages.find]"
        )

    def _possible_folders(self, top_name: str) -> list[Path]:
        """List the paths at which a top-level package may be, the most likely first."""
        if mapped := self._package_dir.get(top_name):
            folders = [Path(mapped)]
        else:
            folders = [parent / top_name for parent in self._search_folders()]
        # setup.py may compute any location, so also try a unique match one level down.
        files = Path().glob(f"[!.]*/{top_name}/__init__.py")
        matches = [file for file in files if not AUXILIARY_FOLDER.fullmatch(file.parts[0])]
        if len(matches) == 1:
            folders.append(matches[0].parent)
        return folders


def _package_dir_in_setup_py() -> dict[str, str]:
    """Return the `package_dir` argument in setup.py, if it is written as a literal."""
    with contextlib.suppress(OSError, SyntaxError, ValueError, TypeError):
        tree = ast.parse(Path("setup.py").read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.keyword) and node.arg == "package_dir":
                return dict(ast.literal_eval(node.value))
    return {}


def _package_dir_in_setup_cfg() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    # setuptools itself reports a setup.cfg that is not valid.
    with contextlib.suppress(configparser.Error, ValueError):
        parser.read("setup.cfg", "utf-8-sig")
    package_dir = {}
    for line in parser.get("options", "package_dir", fallback="").splitlines():
        if "=" in line:
            name, _, folder = line.partition("=")
            package_dir[name.strip()] = folder.strip()
    return package_dir
