"""List the programs in a wheel, a bundle or a package, and the GPUs that they serve."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..build import served
from ..inspection.packages import open_index
from ..project.programs import label
from ..runtime.store import Artifact, StoredProgram
from .common import SUBJECT_HELP, add_json


class _Entry(NamedTuple):
    """A stored program under one of its names."""

    name: str
    program: StoredProgram


class _Subject(NamedTuple):
    """The contents of a wheel, a bundle or a package."""

    name: str
    entries: Sequence[_Entry]  # sorted by name and options
    program_count: int
    rows: Sequence[served.Row]


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels inspect`."""
    parser.add_argument(
        "subjects", nargs="+", metavar="WHEEL_OR_PACKAGE", help=SUBJECT_HELP
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels inspect`, and return its exit status."""
    subjects = [_read_subject(name) for name in arguments.subjects]
    if arguments.json:
        _print_json(subjects)
    else:
        for subject in subjects:
            if len(subjects) > 1:
                print(f"{subject.name}:")
            _print_text(subject)
    return 0


def _read_subject(name: str) -> _Subject:
    """Read the programs of a wheel, a bundle or a package."""
    with open_index(name) as index:
        programs = list(index.programs())
    entries = []
    codes = []
    for program in programs:
        entries += [_Entry(own_name, program) for own_name in program.names]
        codes.append(served.ProgramCode(program.artifacts, program.left_out))
    entries.sort(key=lambda entry: (entry.name, entry.program.options))
    return _Subject(name, entries, len(programs), served.rows_for(codes))


def _print_json(subjects: Sequence[_Subject]) -> None:
    artifacts: list[dict[str, object]] = []
    gpus = []
    for subject in subjects:
        for entry in subject.entries:
            artifacts += _artifacts_as_json(entry)
        gpus += [{"subject": subject.name, **row.to_json()} for row in subject.rows]
    print(json.dumps({"artifacts": artifacts, "gpus": gpus}, indent=2))


def _artifacts_as_json(entry: _Entry) -> Iterator[dict[str, object]]:
    for artifact in entry.program.artifacts:
        yield {
            "name": entry.name,
            "defines": dict(entry.program.options.defines),
            "target": artifact.target,
            "format": artifact.format,
            "size": artifact.size,
            "from_driver": artifact.from_driver,
        }


def _print_text(subject: _Subject) -> None:
    targets = [
        artifact.target for entry in subject.entries for artifact in entry.program.artifacts
    ]
    target_width = max(map(len, targets), default=0)
    for name, program in subject.entries:
        print(label(name, program.options))
        for artifact in program.artifacts:
            print(_artifact_line(artifact, target_width))
        if not program.artifacts:
            print("  source only")
    print(served.table(subject.rows, subject.program_count))


def _artifact_line(artifact: Artifact, target_width: int) -> str:
    target = artifact.target.ljust(target_width)
    size = f"{artifact.size / 1000:9,.1f} kB"
    compiler = "the vendor's compiler" if artifact.from_driver else "clang"
    driver = artifact.requires.identity.get("device version", "")
    return f"  {target}  {artifact.format:7}{size}  by {compiler}  {driver}".rstrip()
