"""Steady speed of kernels by which no setting of the compiler was chosen.

Those are all that seven packages launch, and the other half of darktable's files. The
packages are in the dependency group `held-out`. Do not tune on these.
"""

import sys

from . import applications, darktable, held_out_workflows
from .support import import_loader, in_fresh_process, prebuilt
from .twins import Twins, report


def prepare():
    folders = {}
    for name in held_out_workflows.NAMES:

        def record(project, name=name):
            code = f"from benchmarks import held_out_workflows as w; w.{name}()"
            command = ["--as", applications.PROFILE, "--", sys.executable, "-c", code]
            applications.clkernels("record", "--into", project / "recorded", *command)
            settings = "[tool.clkernels]\nrecordings = ['recorded']"
            (project / "pyproject.toml").write_text(settings)
            return project

        folders[name] = prebuilt(f"held-out/{name}", record)
    return folders, darktable.prepare(held_out=True)


def run(name, folder):
    import pyopencl as cl

    twins = Twins(cl, import_loader(folder))
    getattr(held_out_workflows, name)()
    return list(twins.timings.values())


def measure(prepared):
    folders, of_darktable = prepared
    report({name: in_fresh_process(run, name, folders[name]) for name in folders})
    report({"darktable": in_fresh_process(darktable.run, of_darktable)})
