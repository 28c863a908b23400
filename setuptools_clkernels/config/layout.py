"""Finds the package of a project that `clkernels init` sets up. None of its code is run."""

from __future__ import annotations

import ast
import configparser
import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from ..errors import ConfigError

_NOT_SHIPPED = re.compile(
    r"tests?|testing|docs?|examples?|benchmarks?|scripts?|tools|build"
)


class Layout:
    """The layout of the project in the working folder. `setting` reads its pyproject.toml."""

    def __init__(self, setting: Callable[..., Any]) -> None:
        self._setting = setting
        in_toml = setting("tool", "setuptools", "package-dir") or {}
        self._package_dir = {**_in_setup_py(), **_in_setup_cfg(), **in_toml}

    def find_package(self, asked: str | None) -> tuple[str, Path]:
        """Return the import name of the package that gets the kernels, and its folder.

        Raises ConfigError if there is none, or if it is open which.
        """
        name = self._setting("tool", "clkernels", "package") or asked
        if asked and asked != name:
            raise ConfigError(f"tool.clkernels.package is already {name}, not {asked}")
        if name:
            return name, self._folder_of(name)
        packages = {n: Path(f) for n, f in self._package_dir.items() if n.isidentifier()}
        if not packages:
            files = (
                f for parent in self._parents()[::-1] for f in parent.glob("*/__init__.py")
            )
            packages = {f.parent.name: f.parent for f in files}
        packages = {
            n: folder for n, folder in packages.items() if not _NOT_SHIPPED.fullmatch(n)
        }
        project = canonicalize_name(self._setting("project", "name") or "")
        packages = {
            n: f for n, f in packages.items() if canonicalize_name(n) == project
        } or packages
        if len(packages) != 1:
            raise ConfigError(
                "say which package gets the kernels, with --package NAME "
                f"(found: {', '.join(sorted(packages)) or 'none'})"
            )
        return packages.popitem()

    def _parents(self) -> list[Path]:
        """List the folders that top-level packages may be in, likeliest first."""
        hatch = (
            self._setting("tool", "hatch", "build", "targets", "wheel", "packages") or ()
        )
        parents = [
            self._package_dir.get(""),
            *(self._setting("tool", "setuptools", "packages", "find", "where") or ()),
            *(Path(package).parent for package in hatch),
        ]
        return [Path(parent) for parent in (*parents, "src", ".") if parent]

    def _folder_of(self, name: str) -> Path:
        if name in self._package_dir:
            return Path(self._package_dir[name])
        top, *inner = name.split(".")
        mapped = self._package_dir.get(top)
        tops = [Path(mapped)] if mapped else [parent / top for parent in self._parents()]
        # setup.py can work out any place for it.
        others = sorted(Path().glob(f"[!.]*/{top}/__init__.py"))
        others = [file for file in others if not _NOT_SHIPPED.fullmatch(file.parts[0])]
        tops += [others[0].parent] if len(others) == 1 else []
        for folder in (folder.joinpath(*inner) for folder in tops):
            if folder.is_dir():
                return folder
        raise ConfigError(
            f"no folder of the package {name} was found; if it exists, give its parent "
            "as `where` in [tool.setuptools.packages.find]"
        )


def setup_runs_an_init() -> bool:
    """Tell whether setup.py executes an __init__.py, where the package cannot import itself."""
    setup = Path("setup.py")
    text = setup.read_bytes() if setup.exists() else b""
    return b"__init__.py" in text and bool(re.search(rb"\b(exec|run_path)\(", text))


def _in_setup_py() -> dict[str, str]:
    """Read `package_dir` from setup.py, where it is written out."""
    with contextlib.suppress(OSError, SyntaxError, ValueError, TypeError):
        for node in ast.walk(ast.parse(Path("setup.py").read_bytes())):
            if isinstance(node, ast.keyword) and node.arg == "package_dir":
                return dict(ast.literal_eval(node.value))
    return {}


def _in_setup_cfg() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None)
    with contextlib.suppress(configparser.Error, ValueError):  # setuptools reports it
        parser.read("setup.cfg", "utf-8-sig")
    lines = parser.get("options", "package_dir", fallback="").splitlines()
    pairs = (line.partition("=") for line in lines if "=" in line)
    return {name.strip(): folder.strip() for name, _, folder in pairs}
