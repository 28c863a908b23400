"""The real CPU drivers that tests run on. `python -m tests.drivers` fetches and tries them.

A process sees the drivers that its environment names, so each is a set of variables.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from example_project.tests import with_driver

FOLDER = Path(__file__).parents[1] / ".env" / "drivers"
SYSTEM_POCL = Path("/etc/OpenCL/vendors/pocl.icd")
ANY_CPU = {"POCL_KERNELLIB_NAME": "sse2"}  # as the tests have it
# On other systems there is one driver: its kind and its variables.
ELSEWHERE = FOLDER / f"{sys.platform}.json"
# Each of these stands for the first of its drivers that works.
CHOICES = {
    "pocl": ("system-pocl", "pypi-pocl"),
    "cpu": ("system-pocl", "pypi-pocl", "intel"),
    "quickest": ("intel", "pypi-pocl", "system-pocl"),
}


def environment(name):
    """The variables that select one driver alone, or None if it is missing or fails."""
    if sys.platform != "linux":
        kind, variables = (
            json.loads(ELSEWHERE.read_bytes()) if ELSEWHERE.exists() else ("", None)
        )
        return variables if name in ("cpu", "quickest", kind) else None
    allowed = os.environ.get("CLKERNELS_TEST_DRIVERS", "").split(",")
    for own in CHOICES.get(name, [name]):
        if allowed != [""] and own not in (*allowed, "none"):
            continue
        if (FOLDER / own / "vendors").is_dir() and not fails_here(own):
            return with_driver.variables_of(FOLDER / own)
    return None


def fails_here(name):
    """Whether it is installed, and cannot compile for this CPU."""
    return any((FOLDER / own / "fails").exists() for own in CHOICES.get(name, [name]))


def find_the_only_driver():
    """Take the machine's own driver, or else on Windows Intel's from PyPI."""
    variables = {"PYOPENCL_CTX": "0:0"}
    if sys.platform == "win32" and not with_driver.works(variables):
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-qq",
            "--prefix",
            FOLDER / "windows",
        ]
        subprocess.run([*pip, *with_driver.FROM_PYPI["intel"][0]], check=True)
        library = next(FOLDER.glob("windows/**/intelocl64.dll"))
        variables["OCL_ICD_FILENAMES"] = str(library)
        variables["PATH"] = os.pathsep.join([str(library.parent), os.environ["PATH"]])
    if with_driver.works(variables):
        code = "from setuptools_clkernels.worker.client import *; print(default_device().driver)"
        asking = [sys.executable, "-c", code]
        kind = subprocess.check_output(asking, env={**os.environ, **variables}, text=True)
        FOLDER.mkdir(parents=True, exist_ok=True)
        ELSEWHERE.write_text(json.dumps([kind.strip(), variables]))


def fetch():
    with_driver.register(FOLDER / "none")
    if SYSTEM_POCL.exists():
        with_driver.register(FOLDER / "system-pocl", SYSTEM_POCL.read_text().strip())
    for name in with_driver.FROM_PYPI if with_driver.CAN_FETCH else ():
        with_driver.fetch(name, FOLDER / name)
    for folder in (FOLDER / name for name in CHOICES["cpu"] if (FOLDER / name).exists()):
        (folder / "fails").unlink(missing_ok=True)
        if not with_driver.works({**with_driver.variables_of(folder), **ANY_CPU}):
            print(f"The driver {folder.name} cannot run a kernel here.")
            (folder / "fails").touch()


if __name__ == "__main__":
    fetch() if sys.platform == "linux" else find_the_only_driver()
