from itertools import product

import numpy as np
import pyopencl as cl
import pytest

from tests.gpu import programs

pytestmark = pytest.mark.filterwarnings("ignore")

KINDS = cl.mem_object_type
# The kind of memory object, its extent in (x, y, z), and how many axes are spatial.
SHAPES = {
    "image1d_t": (KINDS.IMAGE1D, (16, 1, 1), 1),
    "image1d_buffer_t": (KINDS.IMAGE1D_BUFFER, (16, 1, 1), 1),
    "image1d_array_t": (KINDS.IMAGE1D_ARRAY, (16, 3, 1), 1),
    "image2d_t": (KINDS.IMAGE2D, (16, 5, 1), 2),
    "image2d_array_t": (KINDS.IMAGE2D_ARRAY, (16, 5, 3), 2),
    "image3d_t": (KINDS.IMAGE3D, (16, 5, 3), 3),
}
COPIED = cl.mem_flags.COPY_HOST_PTR


def formats(queue, image_type):
    """Each format that the device has, with its functions' suffix and its texel size."""
    kind = SHAPES[image_type][0]
    supported = cl.get_supported_image_formats(queue.context, cl.mem_flags.READ_WRITE, kind)
    assert supported
    for found in supported:
        channel = cl.channel_type.to_string(found.channel_data_type)
        suffix = {"SIGNED": "i", "UNSIGNED": "ui"}.get(channel.split("_")[0], "f")
        channels = {cl.channel_order.RA: 2, cl.channel_order.RG: 2}.get(found.channel_order)
        is_wide = 0x10B5 <= found.channel_order <= 0x10B7  # RGBA, BGRA and ARGB
        yield found, suffix, (channels or (4 if is_wide else 1)) * found.dtype_size


def make_image(queue, image_type, image_format, pixels):
    kind, extent, axes = SHAPES[image_type]
    description = cl.ImageDescriptor()
    description.image_type, description.shape = kind, extent[:axes]
    description.pitches, description.num_mip_levels, description.num_samples = (
        (0, 0),
        0,
        0,
    )
    description.array_size = extent[axes] if "array" in image_type else 0
    if "buffer" in image_type:
        description.buffer = memory = cl.Buffer(queue.context, COPIED, hostbuf=pixels)
        return cl.Image(queue.context, 0, image_format, desc=description), memory
    image = cl.Image(queue.context, COPIED, image_format, hostbuf=pixels, desc=description)
    return image, None


def launch(queue, program, name, before, array):
    """What a kernel leaves in `array`, its last argument, with a work-item a row."""
    buffer = cl.Buffer(queue.context, COPIED, hostbuf=array)
    kernel = cl.Kernel(program, name)
    for position, value in enumerate((*before, buffer)):
        kernel.set_arg(position, value)
    cl.enqueue_nd_range_kernel(queue, kernel, (len(array),), None)
    result = np.empty_like(array)
    cl.enqueue_copy(queue, result, buffer)
    return result


def every_pixel(image_type):
    extent = SHAPES[image_type][1]
    return np.float32([(*at, 0) for at in product(*map(range, extent))])


def make_sampler(queue, normalised, addressing, filtering):
    modes = getattr(cl.addressing_mode, addressing), getattr(cl.filter_mode, filtering)
    return cl.Sampler(queue.context, normalised, *modes)


@pytest.mark.parametrize("image_type", SHAPES)
def test_reads_in_each_format_through_each_sampler(both, queue, image_type):
    random = np.random.default_rng(0)
    builds = both(programs.image_program(image_type))
    inside = every_pixel(image_type)
    # Within and beyond the image, as normalised and as plain coordinates.
    around = np.float32(random.uniform(-1.2, 2.2, (256, 4)))
    around[128:] *= 8
    cases = [("plain", programs.SAMPLERS[0], inside)]
    if "buffer" not in image_type:
        for number, sampler in enumerate(programs.SAMPLERS):
            cases += [("real", sampler, around), (f"literal{number}", sampler, around)]
            if not sampler[0] and sampler[2] == "NEAREST":
                cases.append(("whole", sampler, around))
    cases = [
        (
            name,
            mode,
            make_sampler(queue, *mode),
            cl.Buffer(queue.context, COPIED, hostbuf=at),
            at,
        )
        for name, mode, at in cases
    ]
    for image_format, suffix, size in formats(queue, image_type):
        pixels = np.frombuffer(random.bytes(len(inside) * size), "u1")
        image, _memory = make_image(queue, image_type, image_format, pixels)
        for name, mode, sampler, points, at in cases:
            if suffix != "f" and mode[2] == "LINEAR":
                continue  # undefined
            arguments = (
                f"{name}_{suffix}",
                (image, sampler, points),
                np.zeros((len(at), 4), "u4"),
            )
            ours, theirs = (launch(queue, program, *arguments) for program in builds)
            assert ours.any()
            assert (ours == theirs).all(), (image_format, name, mode)


@pytest.mark.parametrize("image_type", SHAPES)
def test_writes_and_queries_in_each_format(both, queue, image_type):
    random = np.random.default_rng(0)
    builds = both(programs.image_program(image_type))
    inside = every_pixel(image_type)
    points = cl.Buffer(queue.context, COPIED, hostbuf=inside)
    colours = {
        "f": np.float32(random.uniform(-1.5, 1.5, inside.shape)),
        "i": random.integers(-300, 300, inside.shape, "i4"),
        "ui": random.integers(0, 300, inside.shape, "u4"),
    }
    for image_format, suffix, size in formats(queue, image_type):
        results = []
        for program in builds:
            pixels = np.zeros(len(inside) * size, "u1")
            image, _memory = make_image(queue, image_type, image_format, pixels)
            launch(queue, program, f"write_{suffix}", (image, points), colours[suffix])
            region = SHAPES[image_type][1]
            # enqueue_copy refuses 1D images.
            cl._cl._enqueue_read_image(queue, image, (0, 0, 0), region, pixels)
            answers = [
                launch(queue, program, f"query_{access}", [image], np.zeros((1, 8), "i4"))
                for access in ("read_only", "write_only")
            ]
            assert pixels.any()
            results.append((pixels.tobytes(), np.array(answers).tolist()))
        assert results[0] == results[1], image_format
