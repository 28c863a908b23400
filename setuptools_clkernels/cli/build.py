"""Compile a project's kernels without a wheel: to a bundle, or into a folder."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from ..build.embed import embed, folder_in_checkout, has_stand_in, is_release_only
from ..build.run import build
from ..build.store import in_checkout, store_files, zipped
from ..config import load_project
from ..project.inputs import read_inputs
from ..runtime.cache import write_whole


def configure(parser: argparse.ArgumentParser) -> None:
    add_project(parser)
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument("--bundle", type=Path, metavar="FILE", help="write a bundle")
    output.add_argument("--into", type=Path, metavar="DIR", help="write DIR/_clkernels")
    parser.add_argument("--targets", metavar="LIST", help="override the targets")
    parser.add_argument(
        "--shard",
        type=_shard,
        default=slice(None),
        metavar="I/N",
        help="compile only the I-th of N equal shares of the programs",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="DIR",
        help="compile afresh, and leave each job's files and commands in DIR",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print each command")


def add_project(parser: argparse.ArgumentParser) -> None:
    about = "the folder of pyproject.toml"
    parser.add_argument("project", nargs="?", type=Path, default=Path(), help=about)


def run(arguments: argparse.Namespace) -> int:
    inputs = read_inputs(load_project(arguments.project, arguments.targets))
    # A bundle holds what this machine made, and may itself be among `bundles`.
    built = build(
        inputs,
        arguments.shard,
        use_bundles=not arguments.bundle,
        keep=arguments.keep,
        verbose=arguments.verbose,
    )
    built.report()
    if arguments.bundle:
        store = store_files(inputs, built.artifacts, built.left_out)
        write_whole(arguments.bundle, zipped(store))
        return 0
    package = arguments.into.resolve()
    # A package's own folder in the checkout, and not a build back end's output folder.
    is_source = package.is_relative_to(inputs.project.root) and any(package.glob("*.py"))
    root, folder = inputs.project.root, folder_in_checkout(package)
    development = in_checkout(root, folder, is_editable=False) if is_source else {}
    store = store_files(inputs, built.artifacts, built.left_out, development)
    is_set_up = has_stand_in(package) or is_release_only(package)
    embed(package, store, in_place=is_set_up, notices=built.notices)
    return 0


def _shard(text: str) -> slice:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1/4, 2/4, 3/4 or 4/4")
    return slice(int(match[1]) - 1, None, int(match[2]))
