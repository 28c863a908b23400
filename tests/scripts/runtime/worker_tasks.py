"""Tasks for a Runner's workers."""

import os
import time
from pathlib import Path

from setuptools_clkernels.runtime import runner, tasks
from setuptools_clkernels.runtime.errors import RefusedError

done = []


def act(action="", file=""):
    """Do as told, and return the process's id."""
    if action == "crash" or (action == "crash if used" and done):
        print("last words", flush=True)
        os._exit(3)
    if action == "refuse":
        raise RefusedError("no")
    if action == "hang":
        with runner.step("hanging"):
            Path(file).write_text(str(os.getpid()))
            time.sleep(600)
    done.append(action)
    return os.getpid()


def main():
    tasks.main(act=act, act_too=act)
