"""Whole jobs by name, and what a command costs. `packs` and `warming` share them."""

import os
import subprocess
import sys
from statistics import median
from time import perf_counter
from typing import NamedTuple

from . import corpus
from .applications import OTHER


class Cost(NamedTuple):
    wall: float
    cpu: float  # of all processes. Windows does not tell it

    @classmethod
    def median(cls, costs):
        return cls(*map(median, zip(*costs, strict=True)))

    def minus(self, other):
        return Cost(self.wall - other.wall, self.cpu - other.cpu)

    def against(self, other):
        cpu = f"{self.cpu / other.cpu:.2f}x" if other.cpu else "unknown"
        return f"{self.wall / other.wall:.2f}x ({cpu})"

    def __str__(self):
        return f"{self.wall:.2f} s ({self.cpu:.2f} s)"


def timed(function, *arguments, **named):
    """What a function that waits for child processes returns, and its cost."""

    def now():
        times = os.times()
        return Cost(perf_counter(), times.children_user + times.children_system)

    start = now()
    result = function(*arguments, **named)
    return result, now().minus(start)


def cost_of(command, folder=corpus.ROOT, **environment):
    environment = {**os.environ, **environment}
    _, cost = timed(subprocess.run, command, cwd=folder, env=environment, check=True)
    return cost


def work_of(name):
    """A function that does the job and returns its arrays. Held-out workflows return none."""
    from . import held_out_workflows, workflows

    if name in held_out_workflows.NAMES:
        return lambda: getattr(held_out_workflows, name)() or []
    if name == "ppafm":  # only its start, which builds two large programs
        from ppafm.ocl.oclUtils import init_env

        return lambda: init_env() or []
    return getattr(workflows, name)(OTHER)


def command_for(name):
    code = f"from benchmarks import jobs; jobs.work_of({name!r})()"
    return [sys.executable, "-Wignore", "-c", code]
