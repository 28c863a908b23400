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
    """A project's programs, bundles and captures, and the files that they were read from."""

    project: Project
    declared: dict[str, Declared]  # by kernel name
    programs: list[SourceProgram]
    bundles: dict[str, list[Path]]  # the matches of each pattern in the settings
    files: list[str]  # relative to the project's folder
    captures: Mapping[str, Capture] = field(default_factory=dict)  # by program key
    warnings: Sequence[str] = ()


def declared_inputs(project: Project) -> Inputs:
    """Read only the declared kernels. They are enough for `load_kernel` to build from source."""
    declared = read_declarations(project)
    programs = merge(_programs_of(declared))
    return Inputs(project, declared, programs, bundles={}, files=[])


def read_inputs(project: Project) -> Inputs:
    """Read the declared, recorded and generated programs. Raises ConfigError."""
    root = project.root
    settings = project.settings
    late_names = sorted(set(settings.late_defines))

    declared = read_declarations(project)
    programs = _programs_of(declared)
    files = _project_files_of(declared, root)

    recorded = recording_files.read_folders(root, settings.recordings, late_names)
    programs += recorded.programs
    files.update(recorded.files)
    warnings = list(recorded.warnings)

    for function in settings.generators:
        generated = generators.run(project, function, late_names)
        programs += generated.programs
        files.update(generated.files)
        warnings += generated.warnings

    _check_late_defines_are_set(late_names, programs + recorded.source_only)
    programs = _without_texts_of(recorded.source_only, programs)

    bundles = {pattern: _paths_matching(root, pattern) for pattern in settings.bundles}
    for paths in bundles.values():
        files.update(paths)

    capture_files = []
    for folder in settings.captures:
        capture_files += captures.files_in(root / folder)
    files.update(capture_files)

    return Inputs(
        project=project,
        declared=declared,
        programs=merge(programs),
        bundles=bundles,
        files=sorted({relative_path(root, str(file)) for file in files}),
        captures=captures.by_key(capture_files),
        warnings=warnings,
    )


def _programs_of(declared: Mapping[str, Declared]) -> list[SourceProgram]:
    programs: list[SourceProgram] = []
    for kernel in declared.values():
        programs += kernel.programs
    return programs


def _project_files_of(declared: Mapping[str, Declared], root: Path) -> set[Path]:
    """Return the files of the declared kernels, except pyopencl's and those left out."""
    files = set()
    for kernel in declared.values():
        for path, text in kernel.files.items():
            if not path.startswith(PYOPENCL_HEADERS) and text != LEFT_OUT:
                files.add(root / path)
    return files


def _check_late_defines_are_set(
    late_names: Sequence[str], programs: Sequence[SourceProgram]
) -> None:
    """Raise ConfigError if the settings list a late define that no program sets."""
    problem = slots.unset(late_names, (program.late for program in programs))
    if problem:
        raise ConfigError(f"tool.clkernels: {problem}")


def _paths_matching(root: Path, pattern: str) -> list[Path]:
    matches = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(root / match for match in matches)


def _without_texts_of(
    source_only: Sequence[SourceProgram], programs: Sequence[SourceProgram]
) -> list[SourceProgram]:
    """Drop each recorded program that has the same text as a source-only program.

    Otherwise the loader could give its prebuilt code to the source-only program.
    """
    source_only_texts = {_text_without_late_values(program) for program in source_only}
    kept = []
    for program in programs:
        if program.is_recorded and _text_without_late_values(program) in source_only_texts:
            continue
        kept.append(program)
    return kept


def _text_without_late_values(program: SourceProgram) -> str:
    return program.late.text if program.late else program.text
