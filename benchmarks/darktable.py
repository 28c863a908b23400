"""darktable's image kernels, on a picture of 12 million pixels with made-up settings.

They are read from where darktable is installed, or from the folder DARKTABLE_KERNELS.
"""

import os
import re
import zlib
from pathlib import Path

import numpy as np

from . import corpus_load
from .corpus import Entry
from .support import import_loader
from .twins import Twins

FOLDER = Path(os.environ.get("DARKTABLE_KERNELS", "/usr/share/darktable/kernels"))
OPTIONS = ["-cl-fast-relaxed-math", "-DNVIDIA=1"]  # darktable's own, for NVIDIA
WIDTH, HEIGHT, GROUP = 4000, 3008, (16, 16)
SMALL_INTEGER, FRACTION = 2, 0.4
READ_PAST_THE_PIXELS = "lens_distort_"  # they take a buffer of six floats a pixel
_NUMBERS = {"float": np.float32, "int": np.int32, "uint": np.uint32}


def prepare(*, held_out):
    name = "held-out/darktable" if held_out else "darktable"
    return corpus_load.prepare(None, name, lambda: entries(held_out))


def run(folder):
    import pyopencl as cl

    twins = Twins(cl, import_loader(folder))
    context = cl.create_some_context(interactive=False)
    noise = np.random.default_rng(0).random((HEIGHT, WIDTH, 4), np.float32)
    pixels = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=noise)
    for entry in corpus_load.entries(folder):
        _launch_all(cl, context, pixels, entry.text)
    return list(twins.timings.values())


def entries(held_out):
    """A checksum of each file's name splits them in two."""
    files = sorted(FOLDER.glob("*.cl"))
    if not files:
        raise SystemExit(
            f"no kernels in {FOLDER}; install darktable, or set DARKTABLE_KERNELS"
        )
    half = [file for file in files if zlib.crc32(file.stem.encode()) % 2 == held_out]
    return [Entry(file.stem, _with_headers(file, set()), OPTIONS, []) for file in half]


def _with_headers(file, seen):
    if file in seen:
        return ""
    seen.add(file)
    text = file.read_text("utf-8").replace("#pragma once", "")
    return re.sub(r'#include "(.*)"', lambda m: _with_headers(FOLDER / m[1], seen), text)


def _launch_all(cl, context, pixels, text):
    """Launch each kernel that takes an image, and otherwise only numbers and floats."""
    queue = cl.CommandQueue(context)
    program = cl.Program(context, text).build(OPTIONS)
    described = cl.Program(context, text).build([*OPTIONS, "-cl-kernel-arg-info"])
    for kernel in described.all_kernels():
        if kernel.function_name.startswith(READ_PAST_THE_PIXELS):
            continue
        parameters = [_parameter(cl, kernel, n) for n in range(kernel.num_args)]
        kinds = [kind for kind, _ in parameters]
        if "image2d_t" in kinds and all(map(_can_be_made_up, kinds)):
            arguments = [_argument(cl, queue, pixels, *p) for p in parameters]
            twinned = cl.Kernel(program, kernel.function_name)
            twinned(queue, (WIDTH, HEIGHT), GROUP, *arguments).wait()


def _parameter(cl, kernel, position):
    """Its type and its name. Only a pointer to global memory keeps its star."""
    info, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    kind = kernel.get_arg_info(position, info.TYPE_NAME)
    if kernel.get_arg_info(position, info.ADDRESS_QUALIFIER) != spaces.GLOBAL:
        kind = kind.replace("*", " elsewhere")
    return kind, kernel.get_arg_info(position, info.NAME)


def _can_be_made_up(kind):
    return re.fullmatch(r"image2d_t|float4?\*|(float|int|uint)[24]?", kind)


def _argument(cl, queue, pixels, kind, name):
    if kind == "image2d_t":
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        image = cl.create_image(queue.context, 0, form, (WIDTH, HEIGHT))
        cl.enqueue_copy(queue, image, pixels, offset=0, origin=(0, 0), region=image.shape)
        return image
    if kind.endswith("*"):
        buffer = cl.Buffer(queue.context, 0, pixels.size)
        cl.enqueue_copy(queue, buffer, pixels)
        return buffer
    element = kind.rstrip("24")
    value = FRACTION if element == "float" else SMALL_INTEGER
    if re.search(r"width|wd$|(^|_)w$", name):
        value = WIDTH
    elif re.search(r"height|ht$|(^|_)h$", name):
        value = HEIGHT
    return np.full(int(kind.removeprefix(element) or 1), value, _NUMBERS[element])
