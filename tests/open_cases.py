"""What C leaves open and OpenCL or the drivers do not, each with its right answer.

Each is the body of a kernel that sets `*out`. It may read `zero`, `ints` and `reals`,
which no compiler knows.
"""

from typing import NamedTuple

import numpy as np
import pyopencl as cl

from benchmarks import corpus, support

INTS, REALS = [7, -5, -(2**31), -1, 0x1234567, 2], [238.4, 272, 8, 10]


class Case(NamedTuple):
    body: str
    answer: int
    before: str = ""
    targets: tuple = ("nvidia", "amd", "spirv")


NATIVE, NVIDIA = ("nvidia", "amd"), ("nvidia",)
CASES = {
    "dropped_quotient": Case(
        "int mean = ints[0] / zero; if (zero == 0) mean = -1; *out = mean;", -1
    ),
    "dropped_remainder_in_a_loop": Case(
        "int sum = 0; for (int n = 0; n < 3; n++) { int r = ints[0] % n; sum += n ? r : 10; }"
        " *out = sum;",
        11,
    ),
    "dropped_literal": Case("int q = 1 / 0; *out = zero ? q : 4;", 4),
    "overflowing_quotient": Case(
        "int q = ints[2] / ints[3]; *out = ints[3] == -1 ? 3 : q;", 3
    ),
    "quotient_by_minus_one": Case(
        "*out = ints[0] / ints[3] * 10 + ints[0] % ints[3];", -70
    ),
    "kept_quotient": Case("*out = ints[0] / zero;", -1, targets=NVIDIA),
    "cast_of_infinity": Case(
        "float big = INFINITY; int best = (int)big;"
        " for (int j = 0; j < zero + 2; j++) best = min(best, ints[j]); *out = best;",
        -5,
        targets=NATIVE,
    ),
    "packed_casts": Case(
        "float4 v = vload4(0, reals); *out = (uchar)v.x | (uchar)v.y << 8 | (uchar)v.z << 16;",
        0x810EE,
        targets=NATIVE,
    ),
    "unset_lane": Case(
        "float4 o; o.xyz = vload3(0, reals); o = fmax(o, 0.0f); *out = o.z + (o.w >= 0);", 9
    ),
    "unset_scalar": Case("int x; if (zero) x = ints[0]; *out = (x | 1) != 0;", 1),
    "missing_return": Case(
        "int x = f(zero); *out = zero ? x : 5;", 5, "int f(int x) { if (x) return x; }"
    ),
    "pointer_that_wraps": Case(
        "global const int *p = ints + 2; *out = p + (size_t)(long)ints[3] < p;", 1
    ),
    "zeros_of_zero": Case(
        "*out = __builtin_clz(zero) + __builtin_ctz(zero & 1);",
        64,
        targets=("amd", "spirv"),
    ),
    "bool_of_two": Case(
        "*out = *(global const bool *)(ints + 5) ? 3 : 4;", 3, targets=NATIVE
    ),
    "name_in_a_string": Case(
        "*out = sizeof(NAME);", 18, '#define NAME "__opencl_c_images"'
    ),
    "name_made_a_string": Case(
        "*out = sizeof(S(__opencl_c_pipes));", 17, "#define S(x) #x", NVIDIA
    ),
    "pasted_pragma": Case(
        "float x = reals[3]; *out = ceil(x * 0.1f - 1.0f);",
        0,
        "#define P(x) _Pragma(#x)\n#define Q(x) P(x)\n#define R(a, b) Q(OPENCL a##b OFF)\n"
        "R(FP_CON, TRACT)",
    ),
    "pragma_in_a_comment": Case(
        "float product = reals[3] * 0.1f; *out = ceil(product - 1.0f);",
        1,
        "// FP_CONTRACT",
        NVIDIA,
    ),
    "comment_in_assembly": Case(
        'uint x = ints[0]; asm("/* see https://a.b */ add.u32 %0, %0, 1;" : "+r"(x)); *out = x;',
        8,
        targets=NVIDIA,
    ),
    "fourth_lane_of_a_copy": Case(
        "local uint3 own[1]; own[0] = 1; barrier(CLK_LOCAL_MEM_FENCE);"
        " event_t e = async_work_group_copy((global uint3 *)out + 1, own, 1, 0);"
        " wait_group_events(1, &e); *out = out[6] * 1000 + ((volatile global int *)out)[7];",
        1099,
        targets=NVIDIA,
    ),
    "fourth_lane_of_a_store": Case(
        "((global int3 *)out)[1] = ints[0]; *out = ((volatile global int *)out)[7];",
        99,
        targets=NVIDIA,
    ),
    "mad24_past_24_bits": Case("*out = mad24(ints[4], 2, 1);", 0x2468ACF, targets=NVIDIA),
    "mul24_past_24_bits": Case("*out = mul24(ints[4], ints[5]);", 0x468ACE, targets=NVIDIA),
}
_HEAD = (
    "kernel void k(global int *out, global const int *ints, global float *reals, int zero)"
)


def names(target):
    return [name for name, case in CASES.items() if target in case.targets]


def text_of(name):
    return f"{CASES[name].before}\n{_HEAD} {{ {CASES[name].body} }}\n"


def entries(target):
    return [corpus.Entry(name, text_of(name), [], []) for name in names(target)]


def answer_of(program, queue):
    arrays = np.full(8, 99, np.int32), np.int32(INTS), np.float32(REALS)
    buffers = [
        cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for a in arrays
    ]
    cl.Kernel(program, "k")(queue, (1,), (1,), *buffers, np.int32(0))
    cl.enqueue_copy(queue, arrays[0], buffers[0])
    return int(arrays[0][0])


def prepare(target):
    vendor = target.partition(":")[0]
    return support.prebuilt_programs(f"open-{vendor}", lambda: entries(vendor), target)


def wrong_answers(folder, target):
    loader = support.import_loader(folder)
    queue = cl.CommandQueue(loader.default_context())
    found = {name: answer_of(loader.load_program(name), queue) for name in names(target)}
    assert found
    return {name: answer for name, answer in found.items() if answer != CASES[name].answer}
