"""Implements the build hook that `[tool.hatch.build.hooks.clkernels]` turns on."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from ..build.distributions import sdist_files
from ..build.embed import FOLDER, freezing_entry_point, install_editable, is_built
from ..build.pipeline import build_for_wheel
from ..config import Project, load_project
from ..errors import ClKernelsError
from ..project.inputs import read_inputs


# Not subscripted: the number of type parameters differs between hatchling releases.
class ClKernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "clkernels"
    _staging: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            project = load_project(Path(self.root))
            if self.target_name == "sdist":
                files = sdist_files(read_inputs(project))
                build_data["force_include"].update((path, path) for path in files)
                self._shut_out_builds()
            elif self.target_name == "wheel":
                folders = self._package_folders()
                package = project.choose_package(folders)
                if version == "editable":
                    install_editable(project, folders[package])
                else:
                    self._add_kernels(project, package, folders[package], build_data)
        except ClKernelsError as error:
            raise SystemExit(f"error: clkernels: {error}") from None

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        if self._staging:
            self._staging.cleanup()

    def _add_kernels(
        self, project: Project, package: str, folder: Path, build_data: dict[str, Any]
    ) -> None:
        self._staging = tempfile.TemporaryDirectory()
        staged = Path(self._staging.name)
        part = build_for_wheel(project, staged, self.metadata.core.requires_python)
        part.remarks.print()
        inside = Path(*package.split("."))
        for file in part.files:
            build_data["force_include"][str(file)] = str(inside / file.relative_to(staged))
        group, name, value = freezing_entry_point(package)
        self.metadata.core.entry_points.setdefault(group, {name: value})
        # Shut out the file from `init`, and what an editable install left in the checkout.
        self.build_config.build_reserved_paths.update(
            str(inside / file.relative_to(folder))
            for file in (folder / f"{FOLDER}.py", *(folder / FOLDER).rglob("*"))
        )
        if part.platform_tag and not build_data["infer_tag"]:
            build_data.setdefault("tag", f"py3-none-{part.platform_tag}")

    def _shut_out_builds(self) -> None:
        """Keep what a development build wrote out of the sdist.

        hatchling reads no .gitignore but the project's.
        """
        files = self.build_config.builder.recurse_included_files()
        built = [file.distribution_path for file in files if is_built(Path(file.path))]
        self.build_config.build_reserved_paths.update(built)

    def _package_folders(self) -> dict[str, Path]:
        folders = {}
        for file in self.build_config.builder.recurse_included_files():
            inside = Path(file.distribution_path)
            if inside.suffix == ".py":
                pairs = zip(inside.parents, Path(file.path).parents, strict=False)
                folders.update({".".join(a.parts): b for a, b in pairs if a.parts})
        return folders


@hookimpl
def hatch_register_build_hook() -> type[ClKernelsHook]:
    return ClKernelsHook
