"""Gathers everything that a project's build reads."""

from __future__ import annotations

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config import Project
from ..errors import ConfigError
from ..late_defines import slots
from ..runtime.expansion.declared import PYOPENCL_HEADERS
from ..runtime.expansion.headers import LEFT_OUT
from . import captures, generators, recording_files
from .captures import Capture
from .declarations import Declared, read_declarations, relative_path
from .programs import SourceProgram, merge


@dataclass(frozen=True)
class Inputs:
    project: Project
    declared: dict[str, Declared]
    programs: list[SourceProgram]
    bundles: dict[str, list[Path]]  # by pattern
    files: list[str]  # relative to the project
    captures: Mapping[str, Capture] = field(default_factory=dict)  # by program key
    warnings: Sequence[str] = ()


def declared_inputs(project: Project) -> Inputs:
    """Read only the declared kernels, which is all that `load_kernel` needs to use source."""
    declared = read_declarations(project)
    programs = [program for one in declared.values() for program in one.programs]
    return Inputs(project, declared, merge(programs), {}, [])


def read_inputs(project: Project) -> Inputs:
    """Read the declared, recorded and generated programs. Raises ConfigError."""
    root, late_names = project.root, sorted(set(project.settings.late_defines))
    declared = read_declarations(project)
    programs = [program for one in declared.values() for program in one.programs]
    files = {
        root / path
        for one in declared.values()
        for path, text in one.files.items()
        if not path.startswith(PYOPENCL_HEADERS) and text != LEFT_OUT
    }
    warnings = []
    for folder in project.settings.recordings:
        recorded = list(recording_files.read_folder(root, folder, late_names))
        if not recorded:
            warnings.append(
                f"the recordings folder {folder} holds no program; record again"
            )
        for program, parts in recorded:
            programs.append(program)
            files.update(parts)
    for function in project.settings.generators:
        generated, parts = generators.run(project, function, late_names)
        programs += generated
        files.update(parts)
    if unset := slots.unset(late_names, (program.late for program in programs)):
        raise ConfigError(f"tool.clkernels: {unset}")
    bundles = {
        pattern: sorted(
            root / match
            for match in glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        )
        for pattern in project.settings.bundles
    }
    captured = [
        f for name in project.settings.captures for f in captures.files_in(root / name)
    ]
    files.update(captured, *bundles.values())
    relative = sorted({relative_path(root, str(file)) for file in files})
    return Inputs(
        project,
        declared,
        merge(programs),
        bundles,
        relative,
        captures.by_key(captured),
        warnings,
    )
