"""As sitecustomize.py, makes one comparison crash, and the next one hang.

With STAYS_BROKEN set, the device does not recover from the crash.
"""

import os
import sys
import time
from pathlib import Path

if "compare" in sys.orig_argv:
    import pyopencl as cl

    copy = cl.enqueue_copy

    def breaking_copy(*arguments):
        if not Path("crashed").exists():
            Path("crashed").touch()
            print(f"cannot open {Path.cwd()}/secret", flush=True)
            os._exit(9)
        if not Path("hung").exists():
            Path("hung").touch()
            time.sleep(600)
        return copy(*arguments)

    cl.enqueue_copy = breaking_copy

if (
    "runs_kernels" in sys.orig_argv
    and "STAYS_BROKEN" in os.environ
    and Path("crashed").exists()
):
    os._exit(9)
