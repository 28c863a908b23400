"""Tries to build 20 programs that share 600 lines. An `#error` makes each fail quickly."""

import contextlib

import pyopencl as cl

preamble = "".join(f"int helper{n}(int x) {{ return x * {n}; }}\n" for n in range(600))
context = cl.create_some_context(False)
for n in range(20):
    text = f"#error {n}\n{preamble}kernel void k{n}() {{}}"
    with contextlib.suppress(cl.Error):
        cl.Program(context, text).build()
