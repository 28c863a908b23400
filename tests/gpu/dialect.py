"""Small programs in the dialect of NVIDIA's driver, and some that it refuses.

Each is the body of a kernel with `global long *out`, `local int *tile` and the index `i`.
"""

from benchmarks.corpus import Entry

ITEMS, GROUP = 140, 70  # the last warp of each group is not full
FULL_WARPS = {"votes": ((128,), (64,))}  # the driver gets these wrong with any others
HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
SCOPED = "memory_order_acq_rel, memory_scope_work_group"
COLLECTIVES = [
    f"out[i] += (long)work_group_{kind}_{operation}(({element})(i * 37 % 101 - 40 * {sign})) % 999;"
    for kind in ("reduce", "scan_inclusive")
    for operation in ("add", "min", "max")
    for element, sign in (("int", 1), ("uint", 0), ("long", 1), ("float", 1), ("double", 1))
]

# name -> (text before the kernel, body, options)
BUILT = {
    "joined_vectors": (
        "",
        "ushort r, g, b, a; global ulong *in = (global ulong *)out + 512;"
        "if (out[999] & 1) { ushort4 p = ((global ushort4 *)in)[i];"
        " r = p.x; g = p.y; b = p.z; a = p.w; }"
        "else { uchar4 p = ((global uchar4 *)in)[i]; r = p.x; g = p.y; b = p.z; a = p.w; }"
        "out[i] = (uint)(r + g + b) * a;",
        "",
    ),
    "asm_lane": (
        "",
        'uint l; asm volatile("mov.u32 %0, %%laneid;" : "=r"(l)); out[i] = l;',
        "",
    ),
    "asm_carry": (
        "",
        'uint low = out[i], high = 7; asm("add.cc.u32 %0, %0, %2; addc.u32 %1, %1, 0;"'
        ' : "+r"(low), "+r"(high) : "r"(0xf0000000u)); out[i] = upsample(high, low);',
        "",
    ),
    "asm_shuffle": (
        "",
        "int x = i; if (get_local_id(0) < 64)"
        ' asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(x) : "r"(i)); out[i] = x;',
        "",
    ),
    "asm_writes_a_byte": (
        "",
        'ushort x = as_uchar4((int)out[i]).y; asm("add.u16 %0, %0, 300;" : "+h"(x)); out[i] = x;',
        "",
    ),
    "atomics_64": (
        "",
        "atomic_add(out, 1L << 40); atomic_max(out + 1, (long)i << 33);"
        "atomic_cmpxchg((global ulong *)out + 2 + i, (ulong)out[2 + i], 5UL);"
        "atomic_xchg((global float *)(out + 200 + i), 2.f);",
        "",
    ),
    "long_long": (
        "",
        "long long x = (long long)out[i] * out[i + 200]; out[i] = (x >> 64) + x / 977 + sizeof x;",
        "",
    ),
    "generic": (
        "int get(int *p) { return *p; } void put(float *p, float x) { fract(x, p); }",
        "int own = i; tile[get_local_id(0)] = 3; float whole; put(&whole, 2.5f);"
        "int *p = i % 2 ? (int *)&own : (int *)(out + i);"
        "out[i] = get((global int *)(out + i)) + get(&own) + get(tile + get_local_id(0)) + whole"
        " + *p + vload2(0, (int *)(out + 300)).y + (to_global(p) != 0) + 2 * (to_local(p) != 0);",
        "",
    ),
    "half": (
        HALF,
        "half h = i * 0.37f, g = 1.1h; half4 v = (half4)(h, g, h, 2) * h; v += v.wzyx;"
        "half r = (h * g + h) / 3 - v.x; out[i] = (float)r * 4096 + (h > g) + (float)v.y * 64;",
        "",
    ),
    "c11_atomics": (
        "",
        "global atomic_long *a = (global atomic_long *)out; atomic_fetch_add(a, i);"
        "atomic_fetch_min_explicit(a + 1, (long)-i, memory_order_relaxed);"
        "atomic_fetch_sub((atomic_long *)a + 2, 3); long seen = atomic_load(a + 10 + i);"
        "long wrong = seen + 1; bool no = atomic_compare_exchange_strong(a + 10 + i, &wrong, 1);"
        "bool yes = atomic_compare_exchange_strong(a + 10 + i, &wrong, seen / 2);"
        "atomic_store(a + 300 + i, no + 2 * yes);"
        "local atomic_uint *l = (local atomic_uint *)tile; if (!get_local_id(0)) atomic_init(l, 0);"
        "work_group_barrier(CLK_LOCAL_MEM_FENCE);"
        f" atomic_fetch_or_explicit(l, 1u << i % 20, {SCOPED});"
        "work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);"
        " out[500 + i] = atomic_load(l);"
        "global atomic_flag *f = (global atomic_flag *)(a + 700 + i); atomic_flag_clear(f);"
        "out[850 + i] = atomic_flag_test_and_set(f) + 2 * atomic_flag_test_and_set(f);",
        "-cl-std=CL2.0",
    ),
    "collectives": ("", "".join(COLLECTIVES), "-cl-std=CL2.0"),
    "exclusive_scans": (
        "",
        "out[i] = work_group_scan_exclusive_add(i);"
        " out[200 + i] = work_group_scan_exclusive_max(i % 9);"
        "out[400 + i] = work_group_scan_exclusive_min((ulong)200 - i);"
        "out[600 + i] = work_group_broadcast(i, 69);",
        "",
    ),
    "votes": ("", "out[i] = work_group_all(i > 0) + 2 * work_group_any(!i);", ""),
    "linear_ids": (
        "",
        "out[i] = get_global_linear_id() + 1000 * get_local_linear_id()"
        " + get_enqueued_local_size(0);"
        "work_group_barrier(CLK_GLOBAL_MEM_FENCE);",
        "-cl-std=CL1.2",
    ),
    "volatile_scalars": (
        "",
        "volatile int2 x = i; volatile char c = 3; x.y += out[i] % 999 * c; out[i] = x.x ^ x.y;",
        "",
    ),
    "volatile_by_asm": (
        "",
        'volatile long *p; asm("cvta.global.u64 %0, %1;" : "=l"(p) : "l"(out + i));'
        "volatile long x = *p; *p = x / 3;",
        "",
    ),
    "volatile": (
        "",
        "volatile float x = i, y[2] = {0.1f, 3}; y[i & 1] += x; out[i] = y[0] * 1000 + y[1];",
        "",
    ),
    "ctz": (
        "",
        "out[i] = ctz(i) + 100 * ctz((uchar2)i).y + 10000 * ctz((long)i << 40);",
        "",
    ),
    "program_scope": (
        "global int table[3] = {5, 6, 7};",
        "static global int more = 9; out[i] = table[i % 3] + more;",
        "-cl-std=CL2.0",
    ),
    "recursion": (
        "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }",
        "out[i] = f(i % 9);",
        "",
    ),
    "own_overload": (
        "__attribute__((overloadable)) int mix(int a, int b, int t) { return 7; }",
        "out[i] = mix(0.f, 100.f, .5f) + mix(1, 2, 3);",
        "",
    ),
    "own_names": (
        "int ptx_kernel_id(int größe) { return größe; } kernel void resampler() {}"
        "__attribute__((noinline)) int sampler(int x) { return x + 1; }",
        "out[i] = ptx_kernel_id(i) + sampler(T) + x;",
        "-DT=3 -Dx=i",
    ),
    "macros": (
        "#ifndef HALF_MAX\n#define HALF_MAX 3\n#endif\n#ifndef CLK_FLOAT\n#define OWN 10\n#endif\n"
        "#if __has_builtin(__builtin_expect)\n#define SURE __builtin_expect(1, 1)\n#endif\n",
        "out[i] = HALF_MAX + OWN + SURE + __OPENCL_VERSION__;",
        "-cl-std=CL1.2",
    ),
    "srgb": (
        "",
        "out[i] = CLK_sRGBA + CLK_DEPTH + CLK_UNORM_INT24 + CLK_ABGR;",
        "-cl-std=CL2.0",
    ),
    "options": (
        "",
        "out[i] *= 3;",
        "-cl-nv-verbose -cl-nv-maxrregcount=24 -cl-nv-opt-level=2 -Werror",
    ),
    "philox": (
        "#include <pyopencl-random123/philox.cl>\n#include <pyopencl-random123/threefry.cl>\n",
        "philox4x32_key_t k = {{1, 2}}; philox4x32_ctr_t c = {{i}}; threefry4x32_key_t t = {{3}};"
        "out[i] = philox4x32(c, k).v[1] ^ threefry4x32(c, t).v[2];",
        "",
    ),
}

REFUSED = {
    "half_built_in": (HALF, "half h = i; out[i] = sqrt(h);", ""),
    "half_conversion": (HALF, "out[i] = convert_half(i);", ""),
    "half_without_pragma": ("", "half h = i; out[i] = h * h;", ""),
    "float_atomic": ("", "atomic_add((global float *)out, 1.f);", ""),
    "sub_groups": ("", "out[i] = sub_group_reduce_add(i);", ""),
    "generic_in_1_2": (
        "int get(int *p) { return *p; }",
        "*out = get(tile);",
        "-cl-std=CL1.2",
    ),
    "all_devices": ("", "out[i] = memory_scope_all_devices;", ""),
    "label": ("", "goto next; next: int x = 1;", ""),
    "bit_int": ("", "_BitInt(7) x = 1;", ""),
    "new_built_in": ("", "out[i] = __builtin_elementwise_max(i, 3);", ""),
    "warning": ("#define A 1\n#define A 2\n", "", "-Werror"),
    "non_ascii_kernel": ("kernel void größe() {}", "", ""),
    "uniform": ("", "", "-cl-uniform-work-group-size"),
}


def entry(name, before, body, options):
    head = "kernel void k(global long *out, local int *tile) { int i = get_global_id(0);"
    return Entry(name, f"{before}\n{head}\n{body}\n}}\n", options.split(), [])


def entries(cases=BUILT):
    return [entry(name, *case) for name, case in cases.items()]
