"""Loads a kernel after the package's files were replaced by another version's."""

import os
import shutil

from pkg._clkernels import DamagedDataError, load_kernel
from prelude import answer, value_of

if os.environ["LOAD_FIRST"] == "True":
    load_kernel("first")
shutil.rmtree("pkg")
shutil.copytree("new", "pkg")
try:
    answer(value_of(load_kernel("fill")))
except DamagedDataError as error:
    answer(str(error))
