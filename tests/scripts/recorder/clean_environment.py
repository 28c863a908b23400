"""Runs inner.py with almost no environment variables, as tox does."""

import os
import subprocess
import sys

PASSED_ON = ("PYTHONPATH", "OCL_", "LD_")

kept = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
result = subprocess.run([sys.executable, "inner.py", *sys.argv[1:]], env=kept)
sys.exit(result.returncode)
