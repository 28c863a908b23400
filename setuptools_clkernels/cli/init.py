"""Set up the project in this folder, so that a plain checkout imports and runs."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from ..build.embed import FOLDER, STAND_IN, has_stand_in
from ..config.editing import RECORDINGS, Pyproject
from ..config.layout import Layout, setup_runs_an_init
from ..errors import ConfigError
from ..runtime.store import INDEX_FILE

_NAME_PROGRAMS = ("kernels", "recordings", "generators")
_NEXT = """
Next, say what to compile. If Python puts your programs together:
  1. At the top of {own}, add:
       from {package}._clkernels import patch_pyopencl
       patch_pyopencl()
  2. Run: clkernels record --into {folder} --as nvidia -- python -m pytest
  3. In [tool.clkernels], set: recordings = ["{folder}"]
If they are files, list them in [tool.clkernels.kernels], and load them with
{package}._clkernels.load_kernel.

Your users get prebuilt code with Python 3.10 and pyopencl 2025.1 or later."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package", metavar="NAME", help="the package that gets the kernels, if in doubt"
    )


def run(arguments: argparse.Namespace) -> int:
    pyproject = Pyproject(Path.cwd())
    name, package = Layout(pyproject.setting).find_package(arguments.package)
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
    if not any(pyproject.setting("tool", "clkernels", key) for key in _NAME_PROGRAMS):
        print(_NEXT.format(package=name, own=_place_to_patch(package), folder=RECORDINGS))
    return 0


def _place_to_patch(package: Path) -> str:
    first = package / "__init__.py"
    if setup_runs_an_init():
        return f"the module that makes your OpenCL context (setup.py runs {first})"
    return str(first)
