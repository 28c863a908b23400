"""Real kernels with realistic arguments. `n` is the edge of a square image."""

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from . import corpus

# pyopencl's own special functions, under the one-line kernels that pyopencl.clmath makes.
_BESSEL = """
#include <pyopencl-bessel-y.cl>
kernel void jv(global const double *x, global double *out) {
    size_t i = get_global_id(0);
    out[i] = bessel_jv(2.5, 1 + 30 * x[i]);
}
kernel void yn(global const double *x, global double *out) {
    size_t i = get_global_id(0);
    out[i] = bessel_yn(3, 1 + 30 * x[i]);
}
"""
_PHILOX = """
#include <pyopencl-random123/philox.cl>
kernel void normal(global float4 *out) {
    uint i = get_global_id(0);
    philox4x32_key_t key = {{1, 2}};
    philox4x32_ctr_t counter = {{i, 0, 0, 0}}, bits = philox4x32(counter, key);
    float4 u = (convert_float4(vload4(0, bits.v)) + 1) * 0x1p-32f;
    float2 r = sqrt(-2 * log(u.xy)), c, s = sincos(2 * M_PI_F * u.zw, &c);
    out[i] = (float4)(r * c, r * s);
}
"""


class Output(NamedTuple):
    """An argument whose contents are compared. Other arrays are only read."""

    initial: np.ndarray


class Picture(NamedTuple):
    """An argument that is passed as an image."""

    pixels: np.ndarray


class Workload(NamedTuple):
    kind: str
    program: str
    kernel: str
    global_size: tuple
    local_size: tuple | None
    arguments: list


def programs():
    used = {workload.program for workload in workloads(256)}
    written_here = [
        corpus.Entry("bessel", _BESSEL, [], []),
        corpus.Entry("philox", _PHILOX, [], []),
    ]
    return [entry for entry in [*corpus.entries(), *written_here] if entry.name in used]


def workloads(n):
    random = np.random.default_rng(0)
    i32, f32, local = np.int32, np.float32, cl.LocalMemory
    m = round((n * n) ** (1 / 3) / 32) * 32  # the edge of a volume of about that size
    flat = random.random(n * n, f32)
    image, volume = flat.reshape(n, n), random.random((m, m, m), f32)
    doubles = random.random(n * n // 4)

    def zeros(*shape, dtype=f32):
        return Output(np.zeros(shape, dtype))

    def weights(count):
        return random.random(count, f32) / count

    angles = np.linspace(0, np.pi, 512, dtype=f32)
    rotation = f32([0.8, 0.6, 0, 3, -0.6, 0.8, 0, 40, 0, 0, 1, 0.5, 0, 0, 0, 1])
    half = n // 2
    keypoints = random.integers(0, 256, (4 * n, 144), np.uint8)
    # fmt: off
    return [
        Workload("sort", "medfilt", "bsort_all", (n * n // 8,), (128,),
                 [Output(flat), local(4096)]),
        Workload("median filter", "medfilt", "medfilt2d", (32, half), (32, 1),
                 [flat, zeros(half, half), local(1024), *i32([5, 5, half // 4, half])]),
        Workload("2D convolution", "convolution_m0", "convol_2D_XY", (n, n, 1), None,
                 [flat, zeros(n, n), weights(49), *i32([7, 7, n, n, 1])]),
        Workload("3D convolution", "convolve", "convolve3d_buf", (m, m, m), None,
                 [volume, weights(125), zeros(m, m, m), *i32([5, 5, 5])]),
        Workload("separable convolution", "convolve_sep_float", "conv_sep3_y", (m, m, m),
                 None, [volume, weights(15), zeros(m, m, m), *i32([15, m, 1])]),
        Workload("image convolution", "convolution_tex_2_2", "convol_2D_XY_tex", (n, n, 1),
                 None, [Picture(image), zeros(n, n), Picture(weights(49).reshape(7, 7)),
                        *i32([7, 7, n, n, 1])]),
        Workload("reduction", "sift_plan", "max_min_global_stage1", (256 * 256,), (256,),
                 [flat, zeros(512), i32(n * n), local(2048)]),
        Workload("scan", "integral_image_float", "scan2d", (256, n * n // 512), (256, 1),
                 [flat, zeros(n * n), np.zeros(n * n // 512, f32), local(2048),
                  *i32([512, 1, 512, 0, 0, 1, 512])]),
        Workload("histogram", "image_c1", "histogram", (256 * 256,), (256,),
                 [flat, i32(n * n), f32(0), f32(1), i32(0), np.zeros(256, i32),
                  zeros(257), i32(256), zeros(256 * 256, dtype=i32), np.zeros(1, i32),
                  local(1024)]),
        Workload("3D interpolation", "affine_linear_clamp", "affine3", (m, m, m), None,
                 [Picture(volume), zeros(m, m, m), rotation]),
        Workload("back-projection", "backproj", "backproj_kernel", (half // 2, half // 2),
                 (16, 16), [i32(512), i32(half), f32(half / 2), zeros(half, half),
                            Picture(random.random((512, half), f32)), f32(0), f32(0),
                            np.cos(angles), np.sin(angles), np.full(512, half / 2, f32),
                            local(4 * 32 * 32)]),
        Workload("bilateral filter", "bilateral2", "bilat2_float", (n, n), None,
                 [Picture(image), zeros(n, n), *i32([n, n, 3]), f32(2), f32(0.3)]),
        Workload("Perlin noise", "perlin", "perlin3d", (m, m, m), None,
                 [zeros(m, m, m), i32(0), *f32([1, 1, 1, 20, 20, 20, 0, 0, 0])]),
        Workload("gradient angles", "sift_plan", "compute_gradient_orientation", (n, n),
                 None, [flat, zeros(n, n), zeros(n, n), i32(n), i32(n)]),
        Workload("keypoint matching", "sift_match_cpu", "matching", (len(keypoints),), (64,),
                 [keypoints, keypoints[::-1].copy(), np.zeros(2 * len(keypoints), i32),
                  zeros(1, dtype=i32), i32(len(keypoints)), f32(0.5),
                  *i32([len(keypoints), len(keypoints) // 8])]),
        Workload("normal deviates", "philox", "normal", (n * n // 4,), None,
                 [zeros(n * n)]),
        Workload("fp64 Bessel J", "bessel", "jv", doubles.shape, None,
                 [doubles, zeros(doubles.size, dtype=float)]),
        Workload("fp64 Bessel Y", "bessel", "yn", doubles.shape, None,
                 [doubles, zeros(doubles.size, dtype=float)]),
    ]
    # fmt: on
