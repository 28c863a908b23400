"""Patches pyopencl while something else takes part in its import, and prints an origin."""

import copy
import importlib.machinery
import importlib.util
import sys
import threading
import time

from pkg._clkernels import origin, patch_pyopencl


def a_hook_that_asks_every_finder():
    class Hook:
        def find_spec(self, *asked):
            others = (finder for finder in sys.meta_path if finder is not self)
            specs = (finder.find_spec(*asked) for finder in others)
            return next(filter(None, specs), None)

    sys.meta_path.insert(0, Hook())
    patch_pyopencl()


def a_finder_that_answers_first():
    """As an editable install of pyopencl has, whose .pth file runs after a pack's."""

    class Editable:
        def find_spec(self, name, path=None, target=None):
            if name == "pyopencl":
                return importlib.machinery.PathFinder.find_spec(name)
            return None

    patch_pyopencl()
    sys.meta_path.insert(0, Editable())
    importlib.util.find_spec("no_sitecustomize")  # as Python does after the .pth files


def a_copy_of_the_spec():
    patch_pyopencl()
    copy.copy(importlib.util.find_spec("pyopencl").loader)


def a_thread_that_is_halfway():
    is_halfway = threading.Event()

    def hold(event, details):
        if event == "import" and details[0] == "pyopencl._cl":
            is_halfway.set()
            time.sleep(0.2)

    sys.addaudithook(hold)
    threading.Thread(target=__import__, args=["pyopencl"]).start()
    is_halfway.wait()
    patch_pyopencl()


importer, text = sys.argv[1:]
globals()[importer]()
cl = importlib.import_module("pyopencl")
program = cl.Program(cl.create_some_context(False), text).build("-DVALUE=7")
print(origin(program).format)
