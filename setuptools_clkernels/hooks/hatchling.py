"""Implements the build hook that `[tool.hatch.build.hooks.clkernels]` turns on."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from ..build.distributions import sdist_files, this_platform
from ..build.embed import FOLDER, install_editable, is_built, pyinstaller_entry_point
from ..build.pipeline import build_for_wheel
from ..config import Project, load_project
from ..errors import ClKernelsError
from ..project.inputs import read_inputs


# The base class has no type parameters here, because their number differs between releases.
class ClKernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    """The hatchling hook that adds the kernels to wheels, sdists and editable installs."""

    PLUGIN_NAME = "clkernels"
    _staging: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add our files to `build_data`. hatchling calls this before it builds each target."""
        try:
            project = load_project(Path(self.root))
            if self.target_name == "sdist":
                self._prepare_sdist(project, build_data)
            elif self.target_name == "wheel":
                folders = self._package_folders()
                package = project.choose_package(folders)
                if version == "editable":
                    install_editable(project, folders[package])
                else:
                    self._prepare_wheel(project, package, folders[package], build_data)
        except ClKernelsError as error:
            raise SystemExit(f"error: clkernels: {error}") from None

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        """Delete our temporary folder. hatchling calls this after it has built a target."""
        if self._staging:
            self._staging.cleanup()

    def _prepare_sdist(self, project: Project, build_data: dict[str, Any]) -> None:
        """Add the kernels' sources to the sdist, and leave out the files of earlier builds."""
        for path in sdist_files(read_inputs(project)):
            build_data["force_include"][path] = path
        # hatchling reads only the project's .gitignore, and not the one in `_clkernels`.
        files = self.build_config.builder.recurse_included_files()
        built = [file.distribution_path for file in files if is_built(Path(file.path))]
        self.build_config.build_reserved_paths.update(built)

    def _prepare_wheel(
        self, project: Project, package: str, folder: Path, build_data: dict[str, Any]
    ) -> None:
        """Compile the kernels, and add the loader to the wheel.

        `folder` is the folder of `package` in the checkout.
        """
        self._staging = tempfile.TemporaryDirectory()
        staged = Path(self._staging.name)
        requires_python = self.metadata.core.requires_python
        part = build_for_wheel(project, staged, requires_python, _platform_of(build_data))
        part.remarks.print()

        package_in_wheel = Path(*package.split("."))
        for file in part.files:
            destination = package_in_wheel / file.relative_to(staged)
            build_data["force_include"][str(file)] = str(destination)
        # Leave out the file from `clkernels init`, and the files of an editable install.
        for file in (folder / FOLDER).rglob("*"):
            destination = package_in_wheel / file.relative_to(folder)
            self.build_config.build_reserved_paths.add(str(destination))

        group, name, value = pyinstaller_entry_point(package)
        self.metadata.core.entry_points.setdefault(group, {name: value})
        if part.platform_tag and not build_data["infer_tag"]:
            build_data.setdefault("tag", f"py3-none-{part.platform_tag}")

    def _package_folders(self) -> dict[str, Path]:
        """Return the checkout's folder of each package in the wheel, by import name."""
        folders = {}
        for file in self.build_config.builder.recurse_included_files():
            path_in_wheel = Path(file.distribution_path)
            if path_in_wheel.suffix != ".py":
                continue
            parents = zip(path_in_wheel.parents, Path(file.path).parents, strict=False)
            for in_wheel, in_checkout in parents:
                if in_wheel.parts:
                    folders[".".join(in_wheel.parts)] = in_checkout
        return folders


def _platform_of(build_data: dict[str, Any]) -> str | None:
    """Return the platform tag that other hooks have given the wheel, or None if it is pure."""
    if tag := build_data.get("tag"):
        platform: str = tag.rpartition("-")[2]
        return None if platform == "any" else platform
    return this_platform() if build_data["infer_tag"] else None


@hookimpl
def hatch_register_build_hook() -> type[ClKernelsHook]:
    """Return our hook class. hatchling calls this to discover the hook."""
    return ClKernelsHook
