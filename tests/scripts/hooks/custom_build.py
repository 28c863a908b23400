"""A `build` command with its own list of steps, as a project's author might write."""

from pathlib import Path

from setuptools.command.build import build


class Build(build):
    sub_commands = [("build_py", None)]  # noqa: RUF012

    def run(self):
        super().run()
        Path(self.build_lib, "pkg", "made.txt").touch()
