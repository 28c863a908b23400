"""Programs and checks that several of the recorder's test files use."""

from setuptools_clkernels.project import recording_files
from tests.support import script

AS_NVIDIA = ("--as", "nvidia")
ONE = "kernel void one() {}"
TWO = "kernel void two() {}"
# It needs one argument, and then builds two programs.
DEPENDS_ON_DEVICE = script("recorder/depends_on_device")
# Builds each argument, with the include folder `in`.
BUILD_WITH_HEADERS = """
import sys, pyopencl as cl
context = cl.create_some_context(False)
for text in sys.argv[1:]:
    cl.Program(context, text).build("-I in")
"""


def kernel_name(stored):
    """Return the kernel that a recording's file is named after."""
    return stored.name.rpartition("-")[0]


def recorded_names(project):
    """Return the sorted kernel names of a project's recordings."""
    return sorted(map(kernel_name, recording_files.load_all(project / "rec")))


def outcome(project, text, options=""):
    """Build a text with the project's loader. Return its format and the result of `fill`."""
    code = f"""
        context = cl.create_some_context(False)
        answer(outcome(Program(context, {text!r}).build({options!r}).fill))
    """
    return project.python(code)
