"""Implements the `build_clkernels` command, by setuptools' SubCommand protocol.

setuptools imports every registered command in every project, so the core is
imported only where it is used.
"""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from setuptools import Command
from setuptools.command.build_py import build_py
from setuptools.errors import SetupError

if TYPE_CHECKING:
    from ..config import Project


@contextmanager
def _without_traceback() -> Iterator[None]:
    from ..errors import ClKernelsError

    try:
        yield
    except ClKernelsError as error:
        raise SetupError(f"clkernels: {error}") from None


def chosen_package(distribution: Any, project: Project) -> tuple[str, Path]:
    """Return the package that gets the kernels, and its folder in the checkout."""
    # A command of its own: finalising the real one early would freeze its options.
    finder: Any = build_py(distribution)
    finder.package_dir = dict(distribution.package_dir or {})
    folders = {
        name: Path(finder.get_package_dir(name)) for name in distribution.packages or []
    }
    package = project.choose_package(folders)
    return package, Path(finder.get_package_dir(package))


def add_freezing_hook(distribution: Any) -> None:
    """List the loader's hook for PyInstaller among the wheel's entry points."""
    from ..build.embed import freezing_entry_point
    from ..config import load_project
    from ..errors import ClKernelsError

    try:
        package, _ = chosen_package(distribution, load_project(Path.cwd()))
    except ClKernelsError:
        return  # the build reports it
    group, name, value = freezing_entry_point(package)
    groups = distribution.entry_points or {}
    if isinstance(groups, dict) and group not in groups:
        distribution.entry_points = {**groups, group: [f"{name} = {value}"]}


def keep_builds_out_of(sdist: Any) -> None:
    """Have the command `sdist` leave out what a development build wrote into the checkout."""
    from ..build.embed import is_built

    make_release_tree = sdist.make_release_tree

    def without_builds(base_dir: str, files: list[str]) -> None:
        files[:] = [file for file in files if not is_built(Path(file))]
        make_release_tree(base_dir, files)

    sdist.make_release_tree = without_builds


class BuildClKernels(Command):
    description = "compile the OpenCL kernels of [tool.clkernels]"
    editable_mode = False

    def initialize_options(self) -> None:
        self.build_lib: Any = None
        self._outputs: dict[str, str] = {}  # path under build_lib -> where it was written

    def finalize_options(self) -> None:
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    def run(self) -> None:
        from ..build.embed import install_editable
        from ..config import load_project

        with _without_traceback():
            project = load_project(Path.cwd())
            package, folder = chosen_package(self.distribution, project)
            staged = Path(self.build_lib, *package.split("."))
            if self.editable_mode:
                files = install_editable(project, folder)
            else:
                files, folder = self._prebuild(project, package, staged), staged
        self._outputs = {str(staged / f.relative_to(folder)): str(f) for f in files}

    def _prebuild(self, project: Project, package: str, staged: Path) -> list[Path]:
        """Compile the programs, write the loader into `staged`, and list its files."""
        from ..build.embed import FOLDER, is_release_only
        from ..build.pipeline import build_for_wheel

        pythons = getattr(self.distribution, "python_requires", None)
        part = build_for_wheel(project, staged, pythons and str(pythons))
        part.remarks.print()
        if is_release_only(staged):
            (staged / f"{FOLDER}.py").unlink()
        self._prepare_wheel(package, part.platform_tag)
        return part.files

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
        # Every build asks this for its metadata, where reading the kernels would only cost time.
        if "sdist" not in self.distribution.command_obj:
            return []
        from ..build.distributions import sdist_files
        from ..build.embed import FOLDER, has_stand_in
        from ..config import load_project
        from ..project.inputs import read_inputs

        with _without_traceback():
            inputs = read_inputs(load_project(Path.cwd()))
            files = sdist_files(inputs)
            _, package = chosen_package(self.distribution, inputs.project)
        # A list of packages by name lacks the one that `clkernels init` wrote.
        stand_in = (package / FOLDER / "__init__.py").as_posix()
        return [*files, stand_in] if has_stand_in(package) else files

    def get_outputs(self) -> list[str]:
        # Empty before run(): outputs are named by their content.
        return list(self._outputs)

    def get_output_mapping(self) -> dict[str, str]:
        return self._outputs if self.editable_mode else {}
