"""Runs a command with the first OpenCL driver that really builds and runs a kernel.

    python with_driver.py COMMAND...

It tries this machine's devices, then PoCL from PyPI, then Intel's CPU driver from PyPI.
A driver may list a device and still fail: that PoCL does on CPUs newer than itself.
Drivers are fetched into the folder DRIVERS_FOLDER, on Linux x86-64 only.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# name -> (pip's arguments, the library that is the driver)
FROM_PYPI = {
    "pypi-pocl": (
        ["--no-deps", "pocl-binary-distribution"],
        "lib*/*/site-packages/pyopencl/.libs/libpocl*.so",
    ),
    "intel": (["intel-opencl-rt", "intel-cmplr-lib-rt"], "lib/libintelocl.so"),
}
CAN_FETCH = (sys.platform, platform.machine()) == ("linux", "x86_64")
LIST = """
import pyopencl as cl
for p, platform in enumerate(cl.get_platforms()):
    print(*(f"{p}:{d}" for d, _ in enumerate(platform.get_devices())), flush=True)
"""
PROBE = """
import pyopencl as cl, pyopencl.array
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
out = cl.array.empty(queue, 4, "i4")
program = cl.Program(context, "kernel void k(global int *x) { x[get_global_id(0)] = 7; }")
program.build().k(queue, (4,), None, out.data)
assert out.get().tolist() == [7] * 4
"""


def _python(code, variables):
    # Without caches, which could hide that the driver no longer compiles.
    fresh = {"PYOPENCL_NO_CACHE": "1", "POCL_KERNEL_CACHE": "0"}
    environment = {**os.environ, **variables, **fresh}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )


def works(variables):
    return _python(PROBE, variables).returncode == 0


def register(folder, library=None):
    """Make `folder` stand for one driver alone, or for none."""
    (folder / "vendors").mkdir(parents=True, exist_ok=True)
    if library:
        (folder / "vendors" / "driver.icd").write_text(f"{library}\n")


def variables_of(folder):
    return {
        "OCL_ICD_VENDORS": f"{folder / 'vendors'}/",
        "LD_LIBRARY_PATH": str(folder / "lib"),
    }


def fetch(name, folder):
    if not (folder / "vendors").is_dir():
        print(f"Fetching the driver {name}", file=sys.stderr, flush=True)
        arguments, library = FROM_PYPI[name]
        shutil.rmtree(folder, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--ignore-installed"]
        subprocess.run([*pip, "--prefix", folder, *arguments], check=True)
        register(folder, next(folder.glob(library)))
    return variables_of(folder)


def each_device(variables):
    yield variables
    yield from (
        {**variables, "PYOPENCL_CTX": c} for c in _python(LIST, variables).stdout.split()
    )


def candidates():
    yield from each_device({})
    folder = Path(os.environ.get("DRIVERS_FOLDER") or tempfile.mkdtemp(prefix="drivers-"))
    for name in FROM_PYPI if CAN_FETCH else ():
        yield from each_device(fetch(name, folder.absolute() / name))


if __name__ == "__main__":
    chosen = next(filter(works, candidates()), None)
    if chosen is None:
        sys.exit("No OpenCL driver here can run a kernel. Install your vendor's, or PoCL.")
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, **chosen}))
