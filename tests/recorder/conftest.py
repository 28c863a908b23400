import json
import sys

import pytest

from tests.support import Workspace

# Builds each argument: a text, and after a `|` its options.
BUILD = """
import sys, pyopencl as cl
context = cl.create_some_context(False)
for given in sys.argv[1:]:
    text, _, options = given.partition("|")
    cl.Program(context, text).build([options])
"""


class Recorded(Workspace):
    """A project of the recordings in `rec`. Each method runs `script.py` with `given`."""

    def record(self, *arguments, given=(), **options):
        command = "--", sys.executable, "script.py", *given
        return self.cli("record", "--into", "rec", *arguments, *command, **options)

    def coverage(self, *arguments, given=(), **options):
        command = "--", sys.executable, "script.py", *given
        return self.cli("coverage", "pkg", *arguments, *command, **options)

    def report(self, *arguments, **options):
        output = self.coverage("--json", *arguments, **options)
        return json.loads(output[output.index('{\n  "profiles"') :])["profiles"]

    def files(self):
        found = (self / "rec").rglob("*")
        return {file.name: file.read_bytes() for file in found if file.is_file()}


@pytest.fixture
def project(work, cpu):
    settings = "[tool.clkernels]\nrecordings = ['rec']\n"
    return Recorded(work.root).write({"script.py": BUILD, "pyproject.toml": settings})
