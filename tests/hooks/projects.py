"""Helpers that write a small project, build it and install it."""

import os
import shutil
import site
import sys
import sysconfig
import zipfile
from pathlib import Path

from tests.support import FILL, ROOT, Workspace

LOAD = "answer(outcome(load_kernel('fill')))"
PATH_WITH_SCRIPTS = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
BACKENDS = {
    "setuptools": ("setuptools.build_meta", ""),
    "hatchling": ("hatchling.build", "[tool.hatch.build.hooks.clkernels]\n"),
}


def project(
    work, layout="src", backend="setuptools", extra="", settings="targets = ['spirv']"
):
    """Write a project with the package `pkg` and the kernel `fill`, which has one header."""
    module, table = BACKENDS[backend]
    head = f"[build-system]\nrequires = []\nbuild-backend = '{module}'\n"
    head += f"[project]\nname = 'pkg'\nversion = '1'\nrequires-python = '>=3.10'\n{table}{extra}\n"
    if layout == "." and backend == "setuptools":
        head += "[tool.setuptools.packages.find]\ninclude = ['pkg*']\n"
    work.declare(settings, "", '#include "in/h.h"\n' + FILL, head)
    return work.write({f"{layout}/pkg/__init__.py": "", "cl/in/h.h": "#define VALUE 7"})


def build(work, *arguments, **options):
    """Run `python -m build`. Return the wheel or, if there is none, the output."""
    shutil.rmtree(work / "dist", ignore_errors=True)
    output = work.run(
        sys.executable, "-m", "build", "--no-isolation", *arguments, **options
    )
    return next(work.root.glob("dist/*.whl"), output)


def names_in(wheel):
    """List the paths of the files in a wheel."""
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()


def install(work, *arguments):
    """Run `pip install` in a new venv, and return that venv's Python.

    The venv sees the packages of this Python. After the install, it cannot import the plugin.
    """
    folder = work.root.parent / "venv"
    work.run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = Path(work.run(python, "-c", code).strip())
    outer = "\n".join([*site.getsitepackages(), str(ROOT), ""])
    (packages / "outer.pth").write_text(outer, "utf-8")
    work.run(
        python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", *arguments
    )
    (packages / "block.pth").write_text(
        "import sys; sys.modules['setuptools_clkernels'] = None"
    )
    return python


def installed_outcome(work, python):
    """Load and run `fill` from outside the project. Return its format and its result."""
    return Workspace(work.root.parent / "elsewhere").python(LOAD, python)
