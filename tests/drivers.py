"""The real CPU drivers that tests run on. `python -m tests.drivers` fetches and tries them.

A process sees the drivers that its environment names, so each is a set of variables.
"""

import sys
from pathlib import Path

from example_project.tests import with_driver

FOLDER = Path(__file__).parents[1] / ".env" / "drivers"
SYSTEM_POCL = Path("/etc/OpenCL/vendors/pocl.icd")
# Each of these stands for the first of its drivers that works.
CHOICES = {
    "pocl": ("system-pocl", "pypi-pocl"),
    "cpu": ("system-pocl", "pypi-pocl", "intel"),
    "quickest": ("intel", "pypi-pocl", "system-pocl"),
}


def environment(name):
    """The variables that select one driver alone, or None if it is missing or fails."""
    for own in CHOICES.get(name, [name]):
        if (FOLDER / own / "vendors").is_dir() and not fails_here(own):
            return with_driver.variables_of(FOLDER / own)
    return None


def fails_here(name):
    """Whether it is installed, and cannot compile for this CPU."""
    return any((FOLDER / own / "fails").exists() for own in CHOICES.get(name, [name]))


def fetch():
    if sys.platform != "linux":
        return
    with_driver.register(FOLDER / "none")
    if SYSTEM_POCL.exists():
        with_driver.register(FOLDER / "system-pocl", SYSTEM_POCL.read_text().strip())
    for name in with_driver.FROM_PYPI if with_driver.CAN_FETCH else ():
        with_driver.fetch(name, FOLDER / name)
    for folder in (FOLDER / name for name in CHOICES["cpu"] if (FOLDER / name).exists()):
        (folder / "fails").unlink(missing_ok=True)
        if not with_driver.works(with_driver.variables_of(folder)):
            print(f"The driver {folder.name} cannot run a kernel here.")
            (folder / "fails").touch()


if __name__ == "__main__":
    fetch()
