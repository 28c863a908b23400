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
    """A project whose recordings are in the folder `rec`.

    The recorded command is always `script.py`, and `given` holds its arguments.
    """

    def record(self, *arguments, given=(), **options):
        """Run `clkernels record`, and return its output."""
        command = "--", sys.executable, "script.py", *given
        return self.cli("record", "--into", "rec", *arguments, *command, **options)

    def coverage(self, *arguments, given=(), **options):
        """Run `clkernels coverage`, and return its output."""
        command = "--", sys.executable, "script.py", *given
        return self.cli("coverage", "pkg", *arguments, *command, **options)

    def report(self, *arguments, **options):
        """Run `clkernels coverage --json`, and return the report of each profile."""
        output = self.coverage("--json", *arguments, **options)
        start = output.index('{\n  "profiles"')
        return json.loads(output[start:])["profiles"]

    def files(self):
        """Return the content of each file in the recordings folder, by file name."""
        found = (self / "rec").rglob("*")
        return {file.name: file.read_bytes() for file in found if file.is_file()}


@pytest.fixture
def project(work, cpu):
    """A project with no recordings yet, whose `script.py` is BUILD."""
    settings = "[tool.clkernels]\nrecordings = ['rec']\n"
    return Recorded(work.root).write({"script.py": BUILD, "pyproject.toml": settings})
