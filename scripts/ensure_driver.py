"""Installs PyPI's CPU driver into this environment if the machine has no OpenCL device."""

import subprocess
import sys

PROBE = "import pyopencl; pyopencl.create_some_context(interactive=False)"

if subprocess.run([sys.executable, "-c", PROBE], capture_output=True).returncode:
    print("No OpenCL device here: installing pocl-binary-distribution.", flush=True)
    pip = [sys.executable, "-m", "pip", "install", "-qq", "pocl-binary-distribution"]
    if subprocess.call(pip):
        sys.exit("That exists for Linux x86-64 only. Install an OpenCL driver first.")
