"""Loads a kernel, and again after an edit of its header and after one of its source."""

from pathlib import Path

from pkg._clkernels import load_kernel
from prelude import answer, value_of

values = [value_of(load_kernel("fill"))]
Path("cl/h.h").write_text("#define VALUE 2")
values.append(value_of(load_kernel("fill")))
source = Path("cl/fill.cl")
source.write_text(source.read_text().replace("VALUE", "10 * VALUE"))
values.append(value_of(load_kernel("fill")))
answer(values)
