"""The build hook that `[tool.hatch.build.hooks.clkernels]` turns on."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from ..build.embed import FOLDER, embed, folder_in_checkout, freezing_entry_point, is_built
from ..build.run import build, warn
from ..build.store import in_checkout, store_files
from ..build.tags import platform_tag
from ..config import load_project
from ..errors import ClKernelsError
from ..project.inputs import Inputs, read_inputs


# Not subscripted: the number of type parameters differs between hatchling releases.
class ClKernelsHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "clkernels"
    _staging: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            inputs = read_inputs(load_project(Path(self.root)))
            if self.target_name == "sdist":
                for message in inputs.sdist_warnings:
                    warn(message)
                build_data["force_include"].update((p, p) for p in inputs.sdist_files)
                self._shut_out_builds()
            elif self.target_name == "wheel":
                self._add_kernels(inputs, build_data, editable=version == "editable")
        except ClKernelsError as error:
            raise SystemExit(f"error: clkernels: {error}") from None

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        if self._staging:
            self._staging.cleanup()

    def _add_kernels(
        self, inputs: Inputs, build_data: dict[str, Any], *, editable: bool
    ) -> None:
        folders = self._package_folders()
        package = inputs.project.choose_package(folders)
        built = build(inputs, requires_python=self.metadata.core.requires_python)
        built.report()
        if editable:
            folder = folder_in_checkout(folders[package])
            development = in_checkout(inputs.project.root, folder, is_editable=True)
            store = store_files(inputs, built.artifacts, built.left_out, development)
            embed(folders[package], store, in_place=True, notices=built.notices)
            return
        store = store_files(inputs, built.artifacts, built.left_out)
        self._staging = tempfile.TemporaryDirectory()
        staged = Path(self._staging.name)
        inside = Path(*package.split("."))
        group, name, value = freezing_entry_point(package)
        self.metadata.core.entry_points.setdefault(group, {name: value})
        for file in embed(staged, store, in_place=False, notices=built.notices):
            build_data["force_include"][str(file)] = str(inside / file.relative_to(staged))
        # Shut out what an editable install left in the checkout.
        left = folders[package] / FOLDER
        self.build_config.build_reserved_paths.update(
            str(inside / FOLDER / file.relative_to(left)) for file in left.rglob("*")
        )
        tag = platform_tag(inputs.project.settings, built)
        if tag and not build_data["infer_tag"]:
            build_data.setdefault("tag", f"py3-none-{tag}")

    def _shut_out_builds(self) -> None:
        """hatchling reads no .gitignore but the project's."""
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
