"""List the programs of a wheel, bundle or package by target, with sizes."""

from __future__ import annotations

import argparse
import json

from ..inspection.packages import open_index
from ..project.programs import label


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subjects", nargs="+", metavar="WHEEL_OR_PACKAGE")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    named = []
    for subject in arguments.subjects:
        with open_index(subject) as index:
            pairs = [(name, record) for record in index.programs() for name in record.names]
        named += sorted(pairs, key=lambda pair: (pair[0], pair[1].options))
    if arguments.json:
        artifacts = [
            {
                "name": name,
                "defines": dict(record.options.defines),
                "target": artifact.target,
                "format": artifact.format,
                "size": artifact.size,
                "from_driver": artifact.from_driver,
            }
            for name, record in named
            for artifact in record.artifacts
        ]
        print(json.dumps({"artifacts": artifacts}, indent=2))
        return 0
    for name, record in named:
        print(label(name, record.options))
        for artifact in record.artifacts:
            driver = artifact.requires.identity.get("device version", "")
            size = f"{artifact.size / 1000:9,.1f} kB"
            maker = "the vendor's compiler" if artifact.from_driver else "clang"
            line = f"  {artifact.target:16}{artifact.format:7}{size}  by {maker}  {driver}"
            print(line.rstrip())
        if not record.artifacts:
            print("  source only")
    return 0
