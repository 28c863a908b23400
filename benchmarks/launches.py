"""Steady speed of the kernels by which the compiler's settings were chosen.

Those are all that the six applications launch, and half of darktable's files.
"""

from . import applications, darktable
from .support import import_loader, in_fresh_process
from .twins import Twins, report

SIZES = {"sasmodels": 20_000, "gputools": 1536}
SIZE = 2000  # at 2048, a scan of silx writes past a page, and crashes


def prepare():
    return applications.prepare(), darktable.prepare(held_out=False)


def run(name, folder):
    import pyopencl as cl

    twins = Twins(cl, import_loader(folder))
    from . import workflows

    getattr(workflows, name)(SIZES.get(name, SIZE))()
    return list(twins.timings.values())


def measure(prepared, run=run):
    folders, of_darktable = prepared
    report({name: in_fresh_process(run, name, folders[name]) for name in folders})
    report({"darktable": in_fresh_process(darktable.run, of_darktable)})
