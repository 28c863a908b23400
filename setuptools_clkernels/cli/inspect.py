"""List the programs in a wheel, a bundle or a package, with their targets and sizes."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from typing import NamedTuple

from ..inspection.packages import open_index
from ..project.programs import label
from ..runtime.store import Artifact, StoredProgram
from .common import SUBJECT_HELP, add_json


class _Entry(NamedTuple):
    """A stored program under one of its names."""

    name: str
    program: StoredProgram


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels inspect`."""
    parser.add_argument(
        "subjects", nargs="+", metavar="WHEEL_OR_PACKAGE", help=SUBJECT_HELP
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels inspect`, and return its exit status."""
    entries = []
    for subject in arguments.subjects:
        entries += _read_entries(subject)
    if arguments.json:
        _print_json(entries)
    else:
        _print_text(entries)
    return 0


def _read_entries(subject: str) -> list[_Entry]:
    """List the programs of a wheel, a bundle or a package, sorted by name and options."""
    entries = []
    with open_index(subject) as index:
        for program in index.programs():
            for name in program.names:
                entries.append(_Entry(name, program))
    return sorted(entries, key=lambda entry: (entry.name, entry.program.options))


def _print_json(entries: Sequence[_Entry]) -> None:
    artifacts = []
    for name, program in entries:
        for artifact in program.artifacts:
            fields = {
                "name": name,
                "defines": dict(program.options.defines),
                "target": artifact.target,
                "format": artifact.format,
                "size": artifact.size,
                "from_driver": artifact.from_driver,
            }
            artifacts.append(fields)
    print(json.dumps({"artifacts": artifacts}, indent=2))


def _print_text(entries: Sequence[_Entry]) -> None:
    for name, program in entries:
        print(label(name, program.options))
        for artifact in program.artifacts:
            print(_artifact_line(artifact))
        if not program.artifacts:
            print("  source only")


def _artifact_line(artifact: Artifact) -> str:
    size = f"{artifact.size / 1000:9,.1f} kB"
    compiler = "the vendor's compiler" if artifact.from_driver else "clang"
    driver = artifact.requires.identity.get("device version", "")
    line = f"  {artifact.target:16}{artifact.format:7}{size}  by {compiler}  {driver}"
    return line.rstrip()
