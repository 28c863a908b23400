"""The `build_clkernels` command, which follows setuptools' SubCommand protocol.

setuptools imports every registered command in every project, so the core is
imported only where it is used.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setuptools import Command
from setuptools.errors import SetupError

if TYPE_CHECKING:
    from ..project.inputs import Inputs


@contextmanager
def _without_traceback() -> Iterator[None]:
    from ..errors import ClKernelsError

    try:
        yield
    except ClKernelsError as error:
        raise SetupError(f"clkernels: {error}") from None


class BuildClKernels(Command):
    description = "compile the OpenCL kernels of [tool.clkernels]"
    editable_mode = False

    def initialize_options(self) -> None:
        self.build_lib: Any = None
        self._outputs: dict[str, str] = {}  # path under build_lib -> where it was written

    def finalize_options(self) -> None:
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    @cached_property
    def _inputs(self) -> Inputs:
        from ..config import load_project
        from ..project.inputs import read_inputs

        with _without_traceback():
            return read_inputs(load_project(Path.cwd()))

    def run(self) -> None:
        from ..build.embed import embed
        from ..build.run import build
        from ..build.store import store_files
        from ..build.tags import platform_tag

        with _without_traceback():
            project = self._inputs.project
            build_py: Any = self.get_finalized_command("build_py")
            names = self.distribution.packages or []
            folders = {name: Path(build_py.get_package_dir(name)) for name in names}
            package = project.choose_package(folders)
            built = build(self._inputs)
            built.report()
            staged = folder = Path(self.build_lib, *package.split("."))
            if self.editable_mode:
                folder = Path(build_py.get_package_dir(package))
            store = store_files(self._inputs, built.artifacts, editable=self.editable_mode)
            files = embed(folder, store, in_place=self.editable_mode)
        self._outputs = {str(staged / f.relative_to(folder)): str(f) for f in files}
        if not self.editable_mode:
            self._prepare_wheel(package, platform_tag(project.settings, built))

    def _prepare_wheel(self, package: str, tag: str | None) -> None:
        from ..build.embed import FOLDER

        wheel: Any = self.distribution.command_obj.get("bdist_wheel")
        if wheel is None or not wheel.bdist_dir:
            return
        # A build that was killed leaves its staging folder, and the next one ships it.
        leftover = Path(wheel.bdist_dir, *package.split("."), FOLDER)
        shutil.rmtree(leftover, ignore_errors=True)
        # Staying "pure" keeps py3-none, and keeps the files out of .data/purelib.
        if tag and wheel.root_is_pure and not wheel.plat_name_supplied:
            wheel.plat_name, wheel.plat_name_supplied = tag, True

    def get_source_files(self) -> list[str]:
        from ..build.run import warn

        if "sdist" in self.distribution.commands:
            for message in self._inputs.sdist_warnings:
                warn(message)
        return self._inputs.sdist_files

    def get_outputs(self) -> list[str]:
        # Empty before run(): outputs are named by their content.
        return list(self._outputs)

    def get_output_mapping(self) -> dict[str, str]:
        return self._outputs if self.editable_mode else {}
