"""Set up the project in the current folder to prebuild its kernels."""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from ..build.embed import FOLDER, STAND_IN, is_stand_in
from ..config.editing import Pyproject
from ..config.layout import Layout
from ..errors import ConfigError
from ..runtime.store import INDEX_FILE

_HATCH_HOOKS = ("tool", "hatch", "build", "hooks")
_SETTINGS_THAT_LIST_PROGRAMS = ("kernels", "recordings", "generators")

_ADD_STEP = """\
    pip install dist/*.whl
    clkernels add dist/*.whl --into wheelhouse --as all --allow-failure -- python -m pytest"""
_NEXT_STEPS = """
Next, list your kernel files in pyproject.toml, and load them by name:

    [tool.clkernels.kernels]
    sort = "kernels/sort.cl"

    from {package}._clkernels import load_kernel

If your Python code puts its programs together instead, it needs none of this set-up. Add
this to your release job, after the wheels are built:

{add_step}

To get prebuilt code, your users need Python 3.10 and pyopencl 2025.1, or later releases."""
_WITHOUT_A_HOOK = """\
This project builds with {backend}, so its wheels get their code after they are built.
Add this to your release job, and publish the wheels in wheelhouse:

{add_step}"""
_ADD_STEP_FOR_DECLARED_KERNELS = """\
    clkernels add dist/*.whl --into wheelhouse

`load_kernel` works only in those wheels, and in a checkout where the plugin is installed."""
_UPGRADE_STEP = f"""\
`clkernels add` replaces release-only packages. To upgrade, delete the package's {FOLDER}.py \
and its call of patch_pyopencl, and any hatch_build.py that `init` wrote, with its table in \
pyproject.toml. Build the wheels as usual, and then run this in the project's folder:

    clkernels add dist/*.whl --into wheelhouse

If you recorded without --as, also give --targets all."""


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels init`."""
    parser.add_argument(
        "--package",
        metavar="NAME",
        help="the package that gets the kernels; needed only if that cannot be detected",
    )
    parser.add_argument("--release-only", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels init`, and return its exit status."""
    if arguments.release_only:
        raise ConfigError(_UPGRADE_STEP)
    pyproject = Pyproject(Path.cwd())
    has_hook = pyproject.backend.startswith(("setuptools", "hatchling"))
    if not has_hook and not pyproject.setting("tool", "clkernels", "kernels"):
        print(_WITHOUT_A_HOOK.format(backend=pyproject.backend, add_step=_ADD_STEP))
        return 0

    package = Layout(pyproject.setting).find_package(arguments.package)
    if is_stand_in(package.folder / f"{FOLDER}.py"):
        raise ConfigError(_UPGRADE_STEP)
    _refuse_foreign_files(package.folder)
    uses_this_release = pyproject.require_plugin() if has_hook else True
    pyproject.set_package(package.name)
    if uses_this_release:  # an earlier release may not know these targets
        pyproject.set_targets()
    if pyproject.backend.startswith("hatchling"):
        _add_hatch_hook(pyproject)
    changes = pyproject.changes + _write_stand_in(package.folder)
    pyproject.save()

    print("\n".join(changes) or "Nothing to do: the project is set up.")
    if not has_hook:
        add_step = _ADD_STEP_FOR_DECLARED_KERNELS
        print(_WITHOUT_A_HOOK.format(backend=pyproject.backend, add_step=add_step))
    elif not _lists_programs(pyproject):
        print(_NEXT_STEPS.format(package=package.name, add_step=_ADD_STEP))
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


def _add_hatch_hook(pyproject: Pyproject) -> None:
    """Turn on the plugin's hatchling hook."""
    hooks = pyproject.setting(*_HATCH_HOOKS) or {}
    if "clkernels" not in hooks:
        pyproject.add_table((*_HATCH_HOOKS, "clkernels"), {})
        pyproject.changes.append("Added [tool.hatch.build.hooks.clkernels].")


def _write_stand_in(package: Path) -> list[str]:
    """Write the file that replaces the loader in a checkout. Return a sentence for each change."""
    changes = []
    folder = package / FOLDER
    if (folder / INDEX_FILE).exists():
        shutil.rmtree(folder)
        changes.append(
            f"Removed the files that an earlier build left in {folder}. "
            "Install the package again."
        )
    file = folder / "__init__.py"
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
