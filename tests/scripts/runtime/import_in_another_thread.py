"""Prints whether an import that is under way still sees every finder."""

import importlib
import sys

from pkg._clkernels import patch_pyopencl

patch_pyopencl()
finders = iter(sys.meta_path)  # as an import that is under way holds them
seen = [next(finders), next(finders)]
expected = list(sys.meta_path)
importlib.import_module("pyopencl")
print([*seen, *finders][: len(expected)] == expected)
