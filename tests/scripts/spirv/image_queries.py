"""Runs the kernel that queries each kind of image, and answers with all the results."""

import numpy as np
import pyopencl as cl
from pkg._clkernels import load_program
from prelude import answer

from tests.gpu.test_images import SHAPES, launch, make_image

program = load_program("fill")
queue = cl.CommandQueue(program.context)
results = {}
for kind in SHAPES:
    for channel in (cl.channel_type.FLOAT, cl.channel_type.UNORM_INT8):
        layout = cl.ImageFormat(cl.channel_order.RGBA, channel)
        image, _memory = make_image(queue, kind, layout, np.zeros(4000, "u1"))
        for name in (f"read_only_{kind}", f"write_only_{kind}"):
            out = launch(queue, program, name, [image], np.zeros((1, 9), "i4"))
            results[f"{name} {channel}"] = out[0].tolist()
answer(results)
