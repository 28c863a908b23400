"""Collects the programs of a generator: a function in the project that yields their texts."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .. import processes
from ..config import Project
from ..errors import ConfigError
from ..runtime.errors import SourceError
from ..runtime.options import parse
from ..runtime.source import escape_stray_bytes, from_memory, search_disk
from .declarations import MAX_PROGRAMS, pyopencl_headers
from .names import distinct_names, kernel_names
from .paths import without_paths
from .programs import SourceProgram
from .recordings import Recording

_CHILD_SCRIPT = Path(__file__).with_name("generator_process.py")
_OUTPUT_LINES_SHOWN = 12  # when a generator fails


class Generated(NamedTuple):
    """The programs of one generator, ready for a build."""

    programs: list[SourceProgram]
    files: list[Path]  # the project's modules and headers that the programs come from
    warnings: list[str]


class _GeneratorOutput(NamedTuple):
    """The content of the file that `generator_process.py` writes."""

    programs: list[tuple[str, str]]  # pairs of text and options
    modules: list[str]  # the file of each module that was imported


def run(project: Project, function: str, late_names: Sequence[str]) -> Generated:
    """Collect the programs that the generator `module:function` yields. Raises ConfigError."""
    root = project.root
    output = _call_in_child_process(project, function)
    files = [Path(module) for module in output.modules]
    programs = []
    warnings = []
    for number, (text, options) in enumerate(output.programs, 1):
        where = f"program {number} of the generator {function}"
        try:
            recording = _read_headers(root, text, options)
        except (SourceError, OSError) as error:
            raise ConfigError(f"{where}: {error}") from None
        try:
            program = without_paths(recording, [root]).program("", late_names)
        except SourceError as error:
            warnings.append(f"{where} is left out, since {error}")
            continue
        starts = ((1, f"{function}#{number}"),)
        programs.append(
            replace(program, source_starts=starts, fits=None, is_recorded=False)
        )
        files += [Path(header) for header in program.headers.values()]
    own_files = [file for file in files if _belongs_to_project(file, root)]
    return Generated(_named_after_kernels(programs), own_files, warnings)


def _belongs_to_project(file: Path, root: Path) -> bool:
    # A virtual environment may be inside the project's folder.
    return file.is_relative_to(root) and "site-packages" not in file.parts


def _named_after_kernels(programs: Sequence[SourceProgram]) -> list[SourceProgram]:
    kernels = [kernel_names(program.text, program.options) for program in programs]
    named = []
    for program, name in zip(programs, distinct_names(kernels), strict=True):
        named.append(replace(program, names=(name,)))
    return named


def _call_in_child_process(project: Project, function: str) -> _GeneratorOutput:
    """Call a generator in a child process, so that it cannot disturb the build."""
    timeout = project.settings.timeout
    environment = {
        "PYTHONPATH": _python_path(project.root),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    script = _CHILD_SCRIPT.read_text("utf-8")
    with tempfile.TemporaryDirectory(prefix="clkernels-") as folder:
        output_file = Path(folder, "answer.json")
        arguments = [function, str(output_file), str(MAX_PROGRAMS)]
        command = [sys.executable, "-c", script, *arguments]
        try:
            status, log = processes.run(command, project.root, timeout, environment)
        except subprocess.TimeoutExpired:
            raise ConfigError(
                f"the generator {function} timed out after {timeout} s; "
                "raise tool.clkernels.timeout"
            ) from None
        if status or not output_file.exists():
            last_lines = "\n".join(log.splitlines()[-_OUTPUT_LINES_SHOWN:])
            cause = last_lines or f"it ended with status {status}"
            raise ConfigError(f"the generator {function} failed:\n{cause}")
        return _GeneratorOutput(**json.loads(output_file.read_bytes()))


def _python_path(root: Path) -> str:
    """Return the PYTHONPATH for a generator: the project first, then our own `sys.path`."""
    folders = [root, root / "src"]
    # A build front end may have changed `sys.path`, and the child would not inherit that.
    folders += [Path(entry).absolute() for entry in sys.path if entry]
    return os.pathsep.join(str(folder) for folder in folders)


def _read_headers(root: Path, text: str, option_text: str) -> Recording:
    """Return a generated text together with its headers.

    Headers outside the project and the include folders may be private, and are left out.
    """
    options, folders = parse(option_text)
    folders.append(str(pyopencl_headers()))
    source = from_memory(escape_stray_bytes(text))
    recording = Recording.of(source.text, options, search_disk(folders, root.as_posix()))
    allowed = [(root / folder).resolve() for folder in (".", *folders)]
    kept = []
    for path in recording.files:
        if any(Path(path).is_relative_to(folder) for folder in allowed):
            kept.append(path)
    return recording.with_only(kept)
