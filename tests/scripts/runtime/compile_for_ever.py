"""Has a worker compile a kernel whose assembly takes PoCL many minutes."""

from setuptools_clkernels.worker import client

ASSEMBLY = r".rept 30000\n.rept 30000\n.set x, 1\n.endr\n.endr"

client.new_runner().ask(
    "make_binary",
    client.default_device(),
    seconds=600,
    text=f'kernel void slow() {{ __asm__ volatile("{ASSEMBLY}"); }}',
    options=(),
    launches=[("slow", (4,), (4,), False)],
)
