"""Adds `build_clkernels` to the builds of projects that have `[tool.clkernels]`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..pyproject import read_table

if TYPE_CHECKING:
    from setuptools import Distribution

COMMAND = "build_clkernels"


def register(dist: Distribution) -> None:
    try:
        if read_table(Path.cwd()) is None:
            return
    except Exception:
        return  # setuptools itself reports a pyproject.toml that does not parse
    from setuptools.command.build import build

    # Not through dist.cmdclass, which [tool.setuptools.cmdclass] replaces whole.
    vars(dist)["uses_clkernels"] = True
    commands: list[Any] = [build, *build.__bases__, dist.cmdclass.get("build", build)]
    for command in commands:
        steps = getattr(command, "sub_commands", [])
        if steps and all(name != COMMAND for name, _ in steps):
            steps.append((COMMAND, _is_wanted))


def _is_wanted(command: Any) -> bool:
    # The list of steps is shared by every distribution in this process.
    return "uses_clkernels" in vars(command.distribution)
