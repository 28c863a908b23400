"""Adds the step `build_clkernels` to the build of each project that has `[tool.clkernels]`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..pyproject import read_table

if TYPE_CHECKING:
    from setuptools import Distribution

COMMAND = "build_clkernels"


def register(dist: Distribution) -> None:
    """Add the plugin to this build, if the project has a `[tool.clkernels]` table.

    setuptools calls this entry point for every project, before it reads the project's settings.
    """
    try:
        if read_table(Path.cwd()) is None:
            return
    except Exception:
        return  # setuptools itself reports a pyproject.toml that does not parse
    _wrap_get_command_obj(dist)
    _wrap_run_command(dist)


def _wrap_get_command_obj(dist: Any) -> None:
    """Add our step to the `build` command at the moment when setuptools creates that command.

    We cannot change the command's class instead: `[tool.setuptools.cmdclass]` may later
    replace it by a class with its own list of steps.
    """
    original = dist.get_command_obj

    def get_command_obj(name: str, create: Any = True) -> Any:
        command = original(name, create)
        if name == "build" and command and COMMAND not in dict(command.sub_commands):
            command.sub_commands = [*command.sub_commands, (COMMAND, None)]
        return command

    dist.get_command_obj = get_command_obj


def _wrap_run_command(dist: Any) -> None:
    """Add the PyInstaller entry point before the first command, and filter the sdist's files."""
    original = dist.run_command

    def run_command(command: str) -> None:
        from .setuptools_command import add_pyinstaller_hook, exclude_built_files

        # The entry point needs the package's name, and must exist before a command writes
        # the metadata. So run setuptools' package discovery now.
        dist.set_defaults()
        if not dist.have_run:
            add_pyinstaller_hook(dist)
        if command == "sdist":
            exclude_built_files(dist.get_command_obj(command))
        original(command)

    dist.run_command = run_command
