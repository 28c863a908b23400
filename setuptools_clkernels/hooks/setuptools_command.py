"""Implements the `build_clkernels` command, following setuptools' SubCommand protocol.

setuptools imports every registered command in every project, so this module imports the rest
of the plugin only inside functions.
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
    """Turn the plugin's errors into errors that setuptools prints without a traceback."""
    from ..errors import ClKernelsError

    try:
        yield
    except ClKernelsError as error:
        raise SetupError(f"clkernels: {error}") from None


def chosen_package(distribution: Any, project: Project) -> tuple[str, Path]:
    """Return the name of the package that gets the kernels, and its folder in the checkout."""
    # Use a new build_py command: finalising the real one now would fix its options too early.
    finder: Any = build_py(distribution)
    finder.package_dir = dict(distribution.package_dir or {})
    folders = {
        name: Path(finder.get_package_dir(name)) for name in distribution.packages or []
    }
    package = project.choose_package(folders)
    return package, Path(finder.get_package_dir(package))


def add_pyinstaller_hook(distribution: Any) -> None:
    """Add the loader's PyInstaller hook to the wheel's entry points, unless it has its own."""
    from ..build.embed import pyinstaller_entry_point
    from ..config import load_project
    from ..errors import ClKernelsError

    try:
        package, _ = chosen_package(distribution, load_project(Path.cwd()))
    except ClKernelsError:
        return  # the build step reports this error later
    group, name, value = pyinstaller_entry_point(package)
    groups = distribution.entry_points or {}
    if isinstance(groups, dict) and group not in groups:
        distribution.entry_points = {**groups, group: [f"{name} = {value}"]}


def exclude_built_files(sdist: Any) -> None:
    """Make the `sdist` command leave out the files that a build wrote into the checkout."""
    from ..build.embed import is_built

    make_release_tree = sdist.make_release_tree

    def without_built_files(base_dir: str, files: list[str]) -> None:
        files[:] = [file for file in files if not is_built(Path(file))]
        make_release_tree(base_dir, files)

    sdist.make_release_tree = without_built_files


class BuildClKernels(Command):
    """The setuptools build step that compiles the kernels and adds the loader to a package."""

    description = "compile the OpenCL kernels of [tool.clkernels]"
    editable_mode = False  # setuptools sets this for an editable install

    def initialize_options(self) -> None:
        """Set the command's options to their defaults."""
        self.build_lib: Any = None
        self._outputs: dict[str, str] = {}  # path under build_lib -> where it was written

    def finalize_options(self) -> None:
        """Use the same output folder as `build_py`."""
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    def run(self) -> None:
        """Write the loader into the build folder, or into the checkout if that is editable."""
        from ..build.embed import install_editable
        from ..config import load_project

        with _without_traceback():
            project = load_project(Path.cwd())
            package, source_folder = chosen_package(self.distribution, project)
            staged = Path(self.build_lib, *package.split("."))
            if self.editable_mode:
                files = install_editable(project, source_folder)
                written_to = source_folder
            else:
                files = self._prebuild(project, package, staged)
                written_to = staged
        self._outputs = {
            str(staged / file.relative_to(written_to)): str(file) for file in files
        }

    def _prebuild(self, project: Project, package: str, staged: Path) -> list[Path]:
        """Compile the programs, write the loader into `staged`, and return its files."""
        from ..build.pipeline import build_for_wheel

        specifier = getattr(self.distribution, "python_requires", None)
        requires_python = str(specifier) if specifier else None
        part = build_for_wheel(project, staged, requires_python, self._wheel_platform())
        part.remarks.print()
        self._prepare_wheel(package, part.platform_tag)
        return part.files

    def _wheel_platform(self) -> str | None:
        """Return the platform tag that the wheel has without us, or None if it is pure."""
        wheel: Any = self.distribution.command_obj.get("bdist_wheel")
        platform = wheel.get_tag()[2] if wheel else "any"
        return None if platform == "any" else platform

    def _prepare_wheel(self, package: str, tag: str | None) -> None:
        """If a wheel is being built, remove any stale loader from it and set its platform tag."""
        from ..build.embed import FOLDER

        wheel: Any = self.distribution.command_obj.get("bdist_wheel")
        if wheel is None or not wheel.bdist_dir:
            return
        # A build that was killed leaves files in bdist_dir, and setuptools would ship them.
        leftover = Path(wheel.bdist_dir, *package.split("."), FOLDER)
        shutil.rmtree(leftover, ignore_errors=True)
        # The wheel stays "pure", so that it keeps the tags py3-none and its files do not
        # move to .data/purelib.
        if tag and wheel.root_is_pure and not wheel.plat_name_supplied:
            wheel.plat_name = tag
            wheel.plat_name_supplied = True

    def get_source_files(self) -> list[str]:
        """Return the files that the sdist needs so that the kernels can be built from it."""
        # setuptools also calls this for a wheel's metadata. Reading the kernels would then
        # only waste time.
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
        if has_stand_in(package):
            # If the author lists packages by name, that list does not have `_clkernels`.
            files.append((package / FOLDER / "__init__.py").as_posix())
        return files

    def get_outputs(self) -> list[str]:
        """Return the paths of the loader's files in the build folder.

        The list is empty before `run`, because the file names depend on the compiled code.
        """
        return list(self._outputs)

    def get_output_mapping(self) -> dict[str, str]:
        """For an editable install, map each path in the build folder to the checkout's file."""
        return self._outputs if self.editable_mode else {}
