"""Everything that a project's build reads."""

from __future__ import annotations

import glob
from dataclasses import dataclass
from pathlib import Path

from ..config import Project
from ..runtime.store.entries import PYOPENCL_HEADERS
from . import recordings
from .declarations import Declared, read_declarations, relative_path
from .programs import SourceProgram, merge


@dataclass(frozen=True)
class Inputs:
    project: Project
    declared: dict[str, Declared]
    programs: list[SourceProgram]
    bundles: dict[str, list[Path]]  # by pattern
    files: list[str]  # relative to the project

    @property
    def sdist_files(self) -> list[str]:
        return [path for path in self.files if not _is_outside(path)]

    @property
    def sdist_warnings(self) -> list[str]:
        return [
            f"{path} is outside the project, so the sdist lacks it; move it inside"
            for path in self.files
            if _is_outside(path)
        ]


def _is_outside(path: str) -> bool:
    return path.startswith("../") or Path(path).is_absolute()


def read_inputs(project: Project) -> Inputs:
    root = project.root
    declared = read_declarations(project)
    programs = [program for one in declared.values() for program in one.programs]
    files = {
        root / path
        for one in declared.values()
        for path in one.files
        if not path.startswith(PYOPENCL_HEADERS)
    }
    for folder in project.settings.recordings:
        for program, parts in recordings.read_folder(root, folder):
            programs.append(program)
            files.update(parts)
    bundles = {
        pattern: sorted(
            root / found
            for found in glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        )
        for pattern in project.settings.bundles
    }
    files.update(*bundles.values())
    relative = sorted({relative_path(root, str(file)) for file in files})
    return Inputs(project, declared, merge(programs), bundles, relative)
