"""Reads a project's settings from pyproject.toml and the environment."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ConfigError
from ..pyproject import read_table
from .model import KernelSettings, Settings, TargetName
from .validation import convert

_SWITCH = {"1": True, "true": True, "0": False, "false": False}


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings

    @property
    def kernels(self) -> dict[str, KernelSettings]:
        """The declarations, with the short form spelled out."""
        return {
            name: KernelSettings(sources=(kernel,)) if isinstance(kernel, str) else kernel
            for name, kernel in self.settings.kernels.items()
        }

    def choose_package(self, packages: Mapping[str, Path]) -> str:
        """The package that gets `_clkernels`, of the folders that the back end ships."""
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
    overrides = {}
    where = "CLKERNELS_TARGETS" if targets is None else "--targets"
    listed = os.environ.get(where, "").strip() or None if targets is None else targets
    if listed is not None:
        names = [] if listed.lower() == "none" else re.findall(r"[^\s,]+", listed)
        overrides["targets"] = convert(names, tuple[TargetName, ...], where, problems)
    if patterns := os.environ.get("CLKERNELS_BUNDLES", "").strip():
        overrides["bundles"] = tuple(re.split(r"\s*,\s*", patterns))
    if strict := os.environ.get("CLKERNELS_STRICT", "").strip().lower():
        overrides["strict"] = _SWITCH.get(strict)
        if strict not in _SWITCH:
            problems.append(f"CLKERNELS_STRICT must be 1 or 0, not {strict!r}")
    if problems:
        raise ConfigError("\n  ".join(["the settings are not valid:", *problems]))
    return Project(root.resolve(), replace(settings, **overrides))
