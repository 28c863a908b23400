"""Reads a project's settings from pyproject.toml and the environment."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..errors import BuildError, ConfigError
from ..pyproject import read_table
from .model import KernelSettings, Settings, TargetName
from .validation import convert, key_path

_SWITCH = {"1": True, "true": True, "0": False, "false": False}


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings

    @property
    def kernels(self) -> dict[str, KernelSettings]:
        """Give the declarations by name, with short forms and patterns spelled out."""
        declared = {
            name: KernelSettings(sources=(kernel,)) if isinstance(kernel, str) else kernel
            for name, kernel in self.settings.kernels.items()
        }
        matched: dict[str, KernelSettings] = {}
        for pattern in [name for name in declared if "*" in name]:
            for name, kernel in self._matches(pattern, declared.pop(pattern)):
                if name not in declared and matched.setdefault(name, kernel) != kernel:
                    raise ConfigError(
                        f"tool.clkernels.kernels: two files would both be named {name!r}; "
                        'give their patterns different names, such as "fft_*"'
                    )
        return matched | declared

    def _matches(
        self, name: str, kernel: KernelSettings
    ) -> Iterator[tuple[str, KernelSettings]]:
        """Yield a kernel for each file that the one source with a `*` matches."""
        where = key_path("tool.clkernels.kernels", name)
        sources = [source.replace("\\", "/") for source in kernel.sources]
        if len(patterns := [source for source in sources if "*" in source]) != 1:
            raise ConfigError(f"{where}: a name with * needs exactly one source with *")
        matches = glob.glob(patterns[0], root_dir=self.root, recursive=True)  # noqa: PTH207
        files = sorted(set(map(Path, matches)) - set(map(Path, sources)))
        if not files:
            raise ConfigError(f"{where}: no file matches {patterns[0]!r}")
        for file in files:
            paths = (file.as_posix() if "*" in source else source for source in sources)
            yield name.replace("*", file.stem), replace(kernel, sources=tuple(paths))

    def fail_if_strict(self, warnings: Sequence[str]) -> None:
        """Raise BuildError if there are warnings, and `strict` makes them errors."""
        if warnings and self.settings.strict:
            raise BuildError("\n".join(["strict is on, so these are errors:", *warnings]))

    def choose_package(self, packages: Mapping[str, Path]) -> str:
        """Choose the package that gets `_clkernels`, of the folders that the back end ships."""
        # Never a namespace, unless asked: other distributions install into it too.
        regular = {
            name for name, path in packages.items() if (path / "__init__.py").exists()
        }
        top = {
            name for name in regular if not any(name.startswith(f"{n}.") for n in regular)
        }
        if self.settings.package:
            chosen = self.settings.package
            if any(f"{name}.".startswith(f"{chosen}.") for name in packages):
                return chosen
            cause = f"tool.clkernels.package is {chosen!r}, which is not in the wheel"
        elif len(top) == 1:
            return top.pop()
        else:
            cause = "tool.clkernels.package must say which package gets the kernels"
        shipped = ", ".join(sorted(packages)[:10]) or "none"
        raise ConfigError(f"{cause}. The wheel's packages are: {shipped}.")


def load_project(root: Path, targets: str | None = None) -> Project:
    """Read the settings of the project in the folder `root`, with the environment's over them.

    `targets`, a comma list or `none`, overrides both. Raises ConfigError, which
    lists every problem.
    """
    table = read_table(root)
    if table is None:
        raise ConfigError(
            f"{root / 'pyproject.toml'} does not exist, or has no [tool.clkernels] table."
        )
    problems: list[str] = []
    settings = convert(table, Settings, "tool.clkernels", problems)
    overrides: dict[str, Any] = {}
    if patterns := os.environ.get("CLKERNELS_BUNDLES", "").strip():
        overrides["bundles"] = tuple(re.split(r"\s*,\s*", patterns))
    where = "CLKERNELS_TARGETS" if targets is None else "--targets"
    listed = os.environ.get(where, "").strip() or None if targets is None else targets
    if listed is not None:
        names = [] if listed.lower() == "none" else re.findall(r"[^\s,]+", listed)
        overrides["targets"] = convert(names, tuple[TargetName, ...], where, problems)
        if listed.lower() == "none":  # a packager wants no code that others have compiled
            overrides["bundles"] = ()
    if strict := os.environ.get("CLKERNELS_STRICT", "").strip().lower():
        overrides["strict"] = _SWITCH.get(strict)
        if strict not in _SWITCH:
            problems.append(f"CLKERNELS_STRICT must be 1 or 0, not {strict!r}")
    if problems:
        raise ConfigError("\n  ".join(["the settings are not valid:", *problems]))
    return Project(root.resolve(), replace(settings, **overrides))


def allows_older(requires_python: str | None) -> bool:
    """Tell whether a package says that it runs on a Python before 3.10."""
    try:
        allowed = SpecifierSet(requires_python or ">=3.10")
    except InvalidSpecifier:
        return False  # the build back end reports that
    return any(f"3.{minor}.{micro}" in allowed for minor in range(10) for micro in (0, 99))
