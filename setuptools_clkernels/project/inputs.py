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
    recorded = recording_files.read_folders(root, project.settings.recordings, late_names)
    programs += recorded.programs
    files.update(recorded.files)
    warnings = recorded.warnings
    for function in project.settings.generators:
        generated = generators.run(project, function, late_names)
        programs += generated.programs
        files.update(generated.files)
        warnings += generated.warnings
    all_late = (program.late for program in (*programs, *recorded.source_only))
    if unset := slots.unset(late_names, all_late):
        raise ConfigError(f"tool.clkernels: {unset}")
    programs = _without_texts_of(recorded.source_only, programs)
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


def _without_texts_of(
    source_only: Sequence[SourceProgram], programs: Sequence[SourceProgram]
) -> list[SourceProgram]:
    """Drop each recorded program whose code could serve one of `source_only`."""

    def text_of(program: SourceProgram) -> str:
        return program.late.text if program.late else program.text

    texts = set(map(text_of, source_only))
    return [p for p in programs if not (p.is_recorded and text_of(p) in texts)]
