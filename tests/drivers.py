"""The real drivers that tests run on. `python -m tests.drivers` fetches PyPI's two.

A process sees the drivers that its environment names, so each is a set of variables.
"""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".env" / "drivers"
# name -> (packages, the library that is the driver)
FROM_PYPI = {
    "pypi-pocl": (
        ["pocl-binary-distribution"],
        "lib*/*/site-packages/pyopencl/.libs/libpocl*.so",
    ),
    "intel": (["intel-opencl-rt", "intel-cmplr-lib-rt"], "lib/libintelocl.so"),
}
SYSTEM_POCL = Path("/etc/OpenCL/vendors/pocl.icd")


def environment(name):
    """The variables that select one driver alone, or None if it is not installed."""
    if name == "pocl":
        return environment("system-pocl") or environment("pypi-pocl")
    vendors = FOLDER / name / "vendors"
    if not vendors.is_dir():
        return None
    return {
        "OCL_ICD_VENDORS": f"{vendors}/",
        "LD_LIBRARY_PATH": str(FOLDER / name / "lib"),
    }


def _register(name, library=None):
    (FOLDER / name / "vendors").mkdir(parents=True, exist_ok=True)
    if library:
        (FOLDER / name / "vendors" / "driver.icd").write_text(f"{library}\n")


def fetch():
    if sys.platform != "linux":
        return
    _register("none")
    if SYSTEM_POCL.exists():
        _register("system-pocl", SYSTEM_POCL.read_text().strip())
    for name, (packages, library) in FROM_PYPI.items():
        if platform.machine() == "x86_64" and not environment(name):
            print(f"Fetching the driver {name}", flush=True)
            shutil.rmtree(FOLDER / name, ignore_errors=True)
            pip = [sys.executable, "-m", "pip", "install", "-qq", "--ignore-installed"]
            pip += ["--prefix", FOLDER / name]
            subprocess.run([*pip, *["--no-deps"] * ("pocl" in name), *packages], check=True)
            _register(name, next((FOLDER / name).glob(library)))


if __name__ == "__main__":
    fetch()
