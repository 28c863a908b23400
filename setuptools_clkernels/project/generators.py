"""Collects the programs that a function of the author's yields at build time."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .. import processes
from ..config import Project
from ..errors import ConfigError
from ..runtime.errors import SourceError
from ..runtime.options import parse
from ..runtime.source import escape_stray_bytes, from_memory, search_disk
from .declarations import MATRIX_PROGRAMS, pyopencl_headers
from .names import distinct_names, kernel_names
from .paths import without_paths
from .programs import SourceProgram
from .recordings import Recording

_CHILD = Path(__file__).with_name("generator_process.py")


class Generated(NamedTuple):
    programs: list[SourceProgram]
    files: list[Path]  # the project's modules and headers behind them
    warnings: list[str]


def run(project: Project, function: str, late_names: Sequence[str]) -> Generated:
    """Collect the programs that `module:function` yields. Raises ConfigError."""
    root = project.root
    answer = _call(project, function)
    files = list(map(Path, answer["modules"]))
    programs = []
    warnings = []
    for number, (text, options) in enumerate(answer["programs"], 1):
        where = f"program {number} of the generator {function}"
        try:
            recording = _recording(root, text, options)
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
        files += map(Path, program.headers.values())
    names = distinct_names([kernel_names(p.text, p.options) for p in programs])
    programs = [replace(p, names=(name,)) for p, name in zip(programs, names, strict=True)]
    # A virtual environment may lie inside the project.
    own = [f for f in files if f.is_relative_to(root) and "site-packages" not in f.parts]
    return Generated(programs, own, warnings)


def _call(project: Project, function: str) -> Any:
    """Call a generator in a child process, so that it cannot disturb the build."""
    root, seconds = project.root, project.settings.timeout
    # A build front end may have changed this process's path.
    path = [root, root / "src", *(Path(entry).absolute() for entry in sys.path if entry)]
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    with tempfile.TemporaryDirectory(prefix="clkernels-") as folder:
        answer = Path(folder, "answer.json")
        command = [sys.executable, "-c", _CHILD.read_text("utf-8"), function, str(answer)]
        try:
            status, output = processes.run(
                [*command, str(MATRIX_PROGRAMS)], root, seconds, environment
            )
        except subprocess.TimeoutExpired:
            raise ConfigError(
                f"the generator {function} timed out after {seconds} s; "
                "raise tool.clkernels.timeout"
            ) from None
        if status or not answer.exists():
            cause = "\n".join(output.splitlines()[-12:]) or f"it ended with status {status}"
            raise ConfigError(f"the generator {function} failed:\n{cause}")
        return json.loads(answer.read_bytes())


def _recording(root: Path, text: str, given: str) -> Recording:
    options, folders = parse(given)
    folders.append(str(pyopencl_headers()))
    recording = Recording.of(
        from_memory(escape_stray_bytes(text)).text,
        options,
        search_disk(folders, root.as_posix()),
    )
    allowed = [(root / folder).resolve() for folder in (".", *folders)]
    inside = [p for p in recording.files if any(map(Path(p).is_relative_to, allowed))]
    return recording.with_only(inside)
