"""Set up the project in this folder, so that a plain checkout imports and runs."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from ..build.embed import FOLDER, STAND_IN, has_stand_in
from ..config.editing import Pyproject
from ..errors import ConfigError
from ..runtime.store.index import INDEX_FILE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package", metavar="NAME", help="the package that gets the kernels, if in doubt"
    )


def run(arguments: argparse.Namespace) -> int:
    pyproject = Pyproject(Path.cwd())
    name, package = pyproject.find_package(arguments.package)
    loader = package / FOLDER
    is_generated = (loader / INDEX_FILE).exists()
    if (loader / "__init__.py").exists() and not (is_generated or has_stand_in(package)):
        raise ConfigError(f"{loader / '__init__.py'} is not ours; move it elsewhere first")
    changes = pyproject.complete(name, package)
    if is_generated:
        shutil.rmtree(loader)
        changes.append(f"Removed what an earlier build left in {loader}; install again.")
    own = loader / "__init__.py"
    if not has_stand_in(package) or own.read_text("utf-8") != STAND_IN.read_text("utf-8"):
        loader.mkdir(exist_ok=True)
        shutil.copyfile(STAND_IN, own)
        changes.append(f"Wrote {own}. Commit it.")
    pyproject.save()
    print("\n".join(changes) or "Nothing to do: the project is set up.")
    return 0
