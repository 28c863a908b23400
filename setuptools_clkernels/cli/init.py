"""Set up the project in this folder, so that a plain checkout imports and runs."""

from __future__ import annotations

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path

from ..build.embed import FOLDER, STAND_IN, has_stand_in, is_release_only, is_stand_in
from ..config.editing import Pyproject
from ..config.layout import Layout, setup_runs_an_init
from ..errors import ConfigError
from ..runtime.store import INDEX_FILE

_HATCH_HOOKS = "tool", "hatch", "build", "hooks"
_HATCH_SCRIPT = Path(__file__).parents[1] / "hooks" / "hatch_build.py"
_NEXT = """
Next, say what to compile. If Python puts your programs together:
  1. At the top of {place}, add:
       from {package}._clkernels import patch_pyopencl
       patch_pyopencl()
  2. Run: clkernels record --into clkernels-recorded --as nvidia -- python -m pytest
  3. In [tool.clkernels], set: recordings = ["clkernels-recorded"]
{then}

Your users get prebuilt code with Python 3.10 and pyopencl 2025.1 or later."""
_OR_DECLARE = """\
If they are files, list them in [tool.clkernels.kernels], and load them with
{package}._clkernels.load_kernel."""
_THEN_RELEASE = """\
  4. In the release job, install the plugin and your build requirements, and run:
       CLKERNELS_STRICT=1 python -m build --no-isolation
       clkernels inspect dist/*.whl    # it fails unless the plugin ran"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package", metavar="NAME", help="the package that gets the kernels, if in doubt"
    )
    parser.add_argument(
        "--release-only",
        action="store_true",
        help="add no build requirement: only a build that has the plugin is prebuilt",
    )


def run(arguments: argparse.Namespace) -> int:
    pyproject = Pyproject(Path.cwd())
    name, package = Layout(pyproject.setting).find_package(arguments.package)
    release_only = arguments.release_only or is_release_only(package)
    if release_only and pyproject.setting("tool", "clkernels", "kernels"):
        raise ConfigError(
            "declared kernels need the plugin at every build, so this package cannot be "
            f"release-only; leave that option out, and delete any {package / FOLDER}.py"
        )
    _refuse_foreign_files(package)
    if release_only:
        pyproject.unrequire_plugin()
    else:
        pyproject.require_plugin()
    pyproject.name_package(name)
    if pyproject.backend.startswith("hatchling"):
        _add_hatch_hook(pyproject, release_only)
    elif pyproject.changes and not pyproject.backend.startswith("setuptools"):
        pyproject.changes.append(
            f"{pyproject.backend} has no hook for us: have it run `clkernels build --into`."
        )
    changes = [*pyproject.changes, *_write_stand_in(package, release_only)]
    pyproject.save()
    print("\n".join(changes) or "Nothing to do: the project is set up.")
    sources_of_programs = "kernels", "recordings", "generators"
    if not any(pyproject.setting("tool", "clkernels", key) for key in sources_of_programs):
        then = _THEN_RELEASE if release_only else _OR_DECLARE.format(package=name)
        print(_NEXT.format(package=name, place=_place_to_patch(package), then=then))
    return 0


def _refuse_foreign_files(package: Path) -> None:
    for file in package / f"{FOLDER}.py", package / FOLDER / "__init__.py":
        if file.exists() and not (is_stand_in(file) or file.with_name(INDEX_FILE).exists()):
            raise ConfigError(f"{file} is not ours; move it elsewhere first")


def _write_stand_in(package: Path, release_only: bool) -> Iterator[str]:
    """Write the file that stands in for the loader, and yield a sentence for each change."""
    folder = package / FOLDER
    if (folder / INDEX_FILE).exists() or (release_only and has_stand_in(package)):
        shutil.rmtree(folder)
        yield f"Removed what an earlier build or `init` left in {folder}; install again."
    file = folder.with_suffix(".py") if release_only else folder / "__init__.py"
    if not file.exists() or file.read_text("utf-8") != STAND_IN.read_text("utf-8"):
        file.parent.mkdir(exist_ok=True)
        shutil.copyfile(STAND_IN, file)
        yield f"Wrote {file}. Commit it."


def _add_hatch_hook(pyproject: Pyproject, release_only: bool) -> None:
    """Turn our hook on. hatchling fails for a hook that is named and not installed."""
    hooks, script = pyproject.setting(*_HATCH_HOOKS) or {}, Path(_HATCH_SCRIPT.name)
    if not release_only:
        if "clkernels" not in hooks:
            pyproject.add_table((*_HATCH_HOOKS, "clkernels"), {})
            pyproject.changes.append("Added [tool.hatch.build.hooks.clkernels].")
    elif not ("custom" in hooks or script.exists()):
        hooks.pop("clkernels", None)
        pyproject.add_table((*_HATCH_HOOKS, "custom"), {})
        shutil.copyfile(_HATCH_SCRIPT, script)
        pyproject.changes.append(f"Wrote {script}, a custom hook for hatchling. Commit it.")
    elif not (script.exists() and b"clkernels" in script.read_bytes()):
        pyproject.add_table((*_HATCH_HOOKS, "clkernels"), {"enable-by-default": False})
        pyproject.changes.append(
            "Since the project has a custom hook already, ours is off by default. In the "
            "release job, set HATCH_BUILD_HOOK_ENABLE_CLKERNELS=1."
        )


def _place_to_patch(package: Path) -> str:
    first = package / "__init__.py"
    if setup_runs_an_init():
        return f"the module that makes your OpenCL context (setup.py runs {first})"
    return str(first)
