"""Steady speed of kernels by which no setting of the compiler was chosen.

Those are all that seven packages launch, and the other half of darktable's files. The
packages are in the dependency group `held-out`. Do not tune on these.
"""

from . import darktable, held_out_workflows, launches
from .applications import as_profile, prebuilt_recording
from .support import import_loader
from .twins import Twins


def prepare():
    folders = {}
    for name in held_out_workflows.NAMES:
        code = f"from benchmarks import held_out_workflows as w; w.{name}()"
        folders[name] = prebuilt_recording(f"held-out/{name}", as_profile(code))
    return folders, darktable.prepare(held_out=True)


def run(name, folder):
    import pyopencl as cl

    twins = Twins(cl, import_loader(folder))
    getattr(held_out_workflows, name)()
    return list(twins.timings.values())


def measure(prepared):
    launches.measure(prepared, run)
