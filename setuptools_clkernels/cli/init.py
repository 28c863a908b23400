"""Set up the project in the current folder to prebuild its kernels."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from ..build.embed import FOLDER, STAND_IN, has_stand_in, is_release_only, is_stand_in
from ..config.editing import Pyproject
from ..config.layout import Layout, Package, setup_runs_an_init
from ..errors import ConfigError
from ..runtime.store import INDEX_FILE

_HATCH_HOOKS = ("tool", "hatch", "build", "hooks")
_HATCH_SCRIPT = Path(__file__).parents[1] / "hooks" / "hatch_build.py"
_SETTINGS_THAT_LIST_PROGRAMS = ("kernels", "recordings", "generators")

_NEXT_STEPS = """
Next, say what to compile. If your Python code creates the OpenCL source text:
  1. At the top of {place}, add:
       from {package}._clkernels import patch_pyopencl
       patch_pyopencl()
  2. Run: clkernels record --into clkernels-recorded --as all -- python -m pytest
  3. In [tool.clkernels], set: recordings = ["clkernels-recorded"]
{last_step}

To get prebuilt code, your users need Python 3.10 and pyopencl 2025.1, or later releases."""
_DECLARE_STEP = """\
If your kernels are in files, list those in [tool.clkernels.kernels] instead, and load them
with {package}._clkernels.load_kernel."""
_RELEASE_STEP = """\
  4. In the release job, install the plugin and your build requirements, and run:
       CLKERNELS_STRICT=1 python -m build --no-isolation
       clkernels inspect dist/*.whl    # this fails if the plugin did not run"""


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels init`."""
    parser.add_argument(
        "--package",
        metavar="NAME",
        help="the package that gets the kernels; needed only if that cannot be detected",
    )
    parser.add_argument(
        "--release-only",
        action="store_true",
        help="do not add the plugin to the build requirements; kernels are then prebuilt "
        "only where the plugin is already installed, such as in your release job",
    )


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels init`, and return its exit status."""
    pyproject = Pyproject(Path.cwd())
    package = Layout(pyproject.setting).find_package(arguments.package)
    release_only = arguments.release_only or is_release_only(package.folder)
    if release_only and pyproject.setting("tool", "clkernels", "kernels"):
        raise ConfigError(
            "declared kernels need the plugin at every build, so this package cannot be "
            f"release-only; leave out --release-only, and delete {package.folder / FOLDER}.py "
            "if it exists"
        )
    _refuse_foreign_files(package.folder)

    _edit_pyproject(pyproject, package.name, release_only)
    changes = pyproject.changes + _write_stand_in(package.folder, release_only)
    pyproject.save()

    print("\n".join(changes) or "Nothing to do: the project is set up.")
    if not _lists_programs(pyproject):
        print(_next_steps(package, release_only))
    return 0


def _refuse_foreign_files(package: Path) -> None:
    """Raise ConfigError if the package has a `_clkernels` module that the author wrote."""
    for file in (package / f"{FOLDER}.py", package / FOLDER / "__init__.py"):
        is_ours = is_stand_in(file) or file.with_name(INDEX_FILE).exists()
        if file.exists() and not is_ours:
            raise ConfigError(
                f"{file} was not written by clkernels, which needs that name; "
                "move the file elsewhere first"
            )


def _edit_pyproject(pyproject: Pyproject, package: str, release_only: bool) -> None:
    """Set the build requirement, the package's name and the back end's hook."""
    if release_only:
        pyproject.unrequire_plugin()
    else:
        pyproject.require_plugin()
    pyproject.set_package(package)
    pyproject.set_targets()

    if pyproject.backend.startswith("hatchling"):
        if release_only:
            _add_optional_hatch_hook(pyproject)
        else:
            _add_hatch_hook(pyproject)
    elif pyproject.changes and not pyproject.backend.startswith("setuptools"):
        pyproject.changes.append(
            f"The plugin has no hook for {pyproject.backend}. Add a build step that runs "
            "`clkernels build --into DIR`, where DIR is the package's folder. See "
            '"Other build back ends" in docs/advanced.md of the plugin.'
        )


def _add_hatch_hook(pyproject: Pyproject) -> None:
    """Turn on the plugin's hatchling hook."""
    hooks = pyproject.setting(*_HATCH_HOOKS) or {}
    if "clkernels" not in hooks:
        pyproject.add_table((*_HATCH_HOOKS, "clkernels"), {})
        pyproject.changes.append("Added [tool.hatch.build.hooks.clkernels].")


def _add_optional_hatch_hook(pyproject: Pyproject) -> None:
    """Set up hatchling so that the build also works where the plugin is not installed.

    hatchling fails if an enabled hook is not installed. So we add a custom hook script that
    looks for the plugin. If the project already has its own script, we add our hook disabled.
    """
    hooks = pyproject.setting(*_HATCH_HOOKS) or {}
    script = Path(_HATCH_SCRIPT.name)
    if script.exists() and b"clkernels" in script.read_bytes():
        return
    if hooks.get("clkernels", {}).get("enable-by-default") is False:
        return
    if "custom" in hooks or script.exists():
        pyproject.add_table((*_HATCH_HOOKS, "clkernels"), {"enable-by-default": False})
        pyproject.changes.append(
            "The project already has a custom hook, so the clkernels hook is off by "
            "default. In the release job, set HATCH_BUILD_HOOK_ENABLE_CLKERNELS=1."
        )
    else:
        hooks.pop("clkernels", None)
        pyproject.add_table((*_HATCH_HOOKS, "custom"), {})
        shutil.copyfile(_HATCH_SCRIPT, script)
        pyproject.changes.append(f"Wrote {script}, a custom hook for hatchling. Commit it.")


def _write_stand_in(package: Path, release_only: bool) -> list[str]:
    """Write the file that replaces the loader in a checkout. Return a sentence for each change."""
    changes = []
    folder = package / FOLDER
    holds_a_build = (folder / INDEX_FILE).exists()
    if holds_a_build or (release_only and has_stand_in(package)):
        shutil.rmtree(folder)
        changes.append(
            f"Removed the files that an earlier build or `init` left in {folder}. "
            "Install the package again."
        )
    file = folder.with_suffix(".py") if release_only else folder / "__init__.py"
    if not file.exists() or file.read_text("utf-8") != STAND_IN.read_text("utf-8"):
        file.parent.mkdir(exist_ok=True)
        shutil.copyfile(STAND_IN, file)
        changes.append(f"Wrote {file}. Commit it.")
    return changes


def _lists_programs(pyproject: Pyproject) -> bool:
    """Tell whether the settings already say which programs to compile."""
    return any(
        pyproject.setting("tool", "clkernels", key) for key in _SETTINGS_THAT_LIST_PROGRAMS
    )


def _next_steps(package: Package, release_only: bool) -> str:
    """Return the instructions for a project that has no programs to compile yet."""
    place = str(package.folder / "__init__.py")
    if setup_runs_an_init():
        place = f"the module that makes your OpenCL context (setup.py runs {place})"
    last_step = (
        _RELEASE_STEP if release_only else _DECLARE_STEP.format(package=package.name)
    )
    return _NEXT_STEPS.format(package=package.name, place=place, last_step=last_step)
