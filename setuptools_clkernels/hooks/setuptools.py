"""Adds `build_clkernels` to the builds of projects that have `[tool.clkernels]`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..pyproject import read_table

if TYPE_CHECKING:
    from setuptools import Distribution

COMMAND = "build_clkernels"


def register(dist: Distribution) -> None:
    """Add our step. setuptools calls this for every project, before it reads settings."""
    try:
        if read_table(Path.cwd()) is None:
            return
    except Exception:
        return  # setuptools itself reports a pyproject.toml that does not parse
    get_command_obj = dist.get_command_obj

    # Which class builds is not known yet: [tool.setuptools.cmdclass] may replace it with
    # one that has steps of its own. So the step is added to the command once it is made.
    def with_our_step(name: str, create: Any = True) -> Any:
        command: Any = get_command_obj(name, create)
        if name == "build" and command and COMMAND not in dict(command.sub_commands):
            command.sub_commands = [*command.sub_commands, (COMMAND, None)]
        return command

    run_command = dist.run_command

    def with_our_entry_point(command: str) -> None:
        from .setuptools_command import add_freezing_hook, keep_builds_out_of

        # Packages are found at the first command, and metadata is written by a later one.
        vars(dist)["set_defaults"]()
        if not dist.have_run:
            add_freezing_hook(dist)
        if command == "sdist":
            keep_builds_out_of(dist.get_command_obj(command))
        run_command(command)

    vars(dist).update(get_command_obj=with_our_step, run_command=with_our_entry_point)
