"""The programs of the GPU tests. `python -m tests.gpu.programs` compiles them ahead."""

import shutil
from itertools import product

from benchmarks import corpus, corpus_load, support
from benchmarks.corpus import Entry
from tests import late_uses, open_cases
from tests.gpu import dialect, shortcuts
from tests.overloads.harness import batches

RANGES = """
kernel void ids(global ulong *out) {
  size_t item = 0;
  for (int d = 2; d >= 0; d--)
    item = item * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  out += item * 29;
  *out++ = get_work_dim();
  for (uint d = 0; d < 4; d++) {
    *out++ = get_global_id(d); *out++ = get_local_id(d); *out++ = get_group_id(d);
    *out++ = get_global_size(d); *out++ = get_local_size(d); *out++ = get_num_groups(d);
    *out++ = get_global_offset(d);
  }
}
// For ranges too large to write out: a sum over a sample of the work-items.
kernel void digest(global ulong *out) {
  if (get_local_id(0) != 1 || get_group_id(0) % 64) return;
  for (uint d = 0; d < 3; d++) {
    global ulong *own = out + 5 * d;
    atom_add(own, get_global_id(d)); atom_add(own + 1, get_group_id(d));
    atom_max(own + 2, get_global_size(d)); atom_max(own + 3, get_num_groups(d));
    atom_max(own + 4, get_global_offset(d));
  }
}
"""

ARGUMENTS = """
typedef struct { char a; double b; float3 c; short d[3]; } Wide;
typedef struct __attribute__((packed)) { char a; int b; } Packed;
constant int table[] = {10, 20, 30};

kernel __attribute__((reqd_work_group_size(2, 1, 1))) __attribute__((vec_type_hint(uint4)))
void echo(global double *out, char a, uchar b, short c, Wide wide, Packed packed, float3 v,
          double16 w, char2 x, uchar3 y, long l, constant float4 *k, local char *bytes,
          local double2 *pairs) {
  int i = get_local_id(0);
  bytes[i] = a + i; pairs[i] = w.s01 + i;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (i) return;
  wide.d[0] += 1;
  double all[] = {a, b, c, wide.a, wide.b, wide.c.z, wide.d[b % 3], packed.a, packed.b, v.z,
                  w.sf, x.y, y.z, l, k[1].y, bytes[1], pairs[1].y, table[b % 3]};
  for (int n = 0; n < 18; n++) out[n] = all[n];
}
kernel __attribute__((work_group_size_hint(8, 4, 2))) void inner(global int *out) {
  *out += 1;
}
kernel void outer(global int *out) { inner(out); inner(out + 1); }
"""

ARITHMETIC = """
float unfused(float a, float b, float c) {
#pragma OPENCL FP_CONTRACT OFF
  return a * b + c;
}
kernel void sums(global const float4 *in, global float *out) {
  float4 v = in[get_global_id(0)];
  float all[] = {v.x / v.y, 1 / v.x, sqrt(fabs(v.x)), v.x * v.y, v.y + v.z, v.x * 0.1,
                 isnan(v.w), sin(v.z), exp(v.z), log(fabs(v.z)), SUM(v.x, v.y, v.z)};
  for (int n = 0; n < 11; n++) out[get_global_id(0) * 11 + n] = all[n];
}
"""
FUSED = "#define SUM(a, b, c) a * b + c\n" + ARITHMETIC[ARITHMETIC.index("kernel") :]
UNFUSED = "#define SUM unfused\n" + ARITHMETIC
OPTIONS = (
    "",
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-denorms-are-zero",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-single-precision-constant",
    "-cl-mad-enable -cl-no-signed-zeros",
    "-cl-opt-disable",
    "-cl-std=CL1.1",
    "-cl-std=CL1.2",
    "-cl-std=CL2.0",
    "-cl-std=CL3.0",
)

PRINTF = r"""
kernel void say(int i) {
  printf("%d %5.2f %s %c %lu %hhx\n", i, 1.5f, "text", 'A', 7ul << 40, (char)-1);
  printf("%v4hld %d\n", (int4)(i, 2, 3, 4), 9);
  printf("plain\n");
  printf("%i %o %u %x %X %+05d %-4d| %#x %hd %hhu %ld %%\n", -i, 9, -i, 255, 255, i, i, 255,
         (short)-2, (uchar)200, -1l << 40);
  printf("%f %F %e %E %g %G %a %A %.3f %10.2e\n", 1.5f, 2.5f, 1e10f, 1e-10f, 1e20f, 1e-20f,
         0.5f, 0.25f, 1.0 / i, 12345.678);
  printf("%5s|%-5s|%.2s|%c %p\n", "a", "b", "cde", 'z', (global void *)0);
  // One in each call: between two vectors, the driver may print the padding.
  printf("%v2hhd\n", (char2)(-1, i)); printf("%v3hu\n", (ushort3)(1, 2, i));
  printf("%v4hlx\n", (uint4)(10, 11, 12, i)); printf("%v8ld\n", (long8)(-i));
  printf("%v2hlf\n", (float2)(0.5f, i)); printf("%2.1v3hlf\n", (float3)(i));
  printf("%v4lg\n", (double4)(0.25)); printf("%v16hhu\n", (uchar16)(i));
}
"""


def _live(n):
    """A kernel that keeps about so many values alive."""
    updates = (
        f"    v[{i}] = v[{i}] * v[{(i + 7) % n}] + {'sin' * (i == 3)}(v[{(i - 1) % n}]);\n"
        for i in range(n)
    )
    return (
        f"kernel void live{n}(global float *x, int turns) {{\n"
        f"  float v[{n}]; x += get_global_id(0);\n"
        + "".join(f"  v[{i}] = x[{i} * 1024];\n" for i in range(n))
        + f"  for (int t = 0; t < turns; t++) {{\n{''.join(updates)}  }}\n"
        + "".join(f"  x[{i} * 1024] = v[{i}];\n" for i in range(n))
        + "}\n"
    )


PRESSURES = (40, 52, 56, 60, 64, 68, 76, 88, 100, 120, 150)
REGISTERS = "".join(map(_live, PRESSURES))
LIMITED = {
    # The size that a kernel requires outweighs the option.
    "required": (
        "__attribute__((reqd_work_group_size(1024, 1, 1))) " + _live(100),
        "-cl-nv-maxrregcount=128",
    ),
    "limited": (_live(100), "-cl-nv-maxrregcount=64"),
}

DIVISION = """
kernel void k(global const int *xs, global const int *ys, global int8 *out) {
  size_t i = get_global_id(0);
  int x = xs[i], y = ys[i];
  out[i] = (int8)(x / y, x % y, (uint)x / y, (uint)x % y, x / N, x % N, x / 7, 1000 % y);
}
"""

BORDER = """
kernel void k(write_only image2d_t out, global const float *in) {
  float4 o;
  int x = get_global_id(0);
  if (x & 1) o.x = in[x], o.y = in[0], o.z = -in[x]; else o.xyz = vload3(x, in);
  write_imagef(out, (int2)(x, 0), fmax(o, 0.0f));
}
"""

MACROS = (
    *("cl_khr_fp64", "cl_khr_fp16", "cl_khr_3d_image_writes", "cl_nv_pragma_unroll"),
    *("cl_khr_int64_base_atomics", "cl_khr_byte_addressable_store", "cl_amd_media_ops"),
    *("__IMAGE_SUPPORT__", "__ENDIAN_LITTLE__", "__EMBEDDED_PROFILE__", "FP_FAST_FMAF"),
    *("FP_FAST_FMA", "__NVPTX__", "__CUDA_ARCH__", "__ELF__", "__FAST_RELAXED_MATH__"),
)
CONSTANTS = (
    *(
        "__OPENCL_VERSION__",
        "FP_ILOGB0",
        "FP_ILOGBNAN",
        "CLK_ADDRESS_CLAMP",
        "CLK_FLOAT",
    ),
    *("CLK_ADDRESS_MIRRORED_REPEAT", "CLK_FILTER_LINEAR", "CLK_NORMALIZED_COORDS_TRUE"),
    *(
        "CLK_BGRA",
        "CLK_GLOBAL_MEM_FENCE",
        "CHAR_MIN",
        "LONG_MIN",
        "UINT_MAX",
        "FLT_MAX",
    ),
    *("DBL_MIN", "DBL_EPSILON", "MAXFLOAT", "as_int(NAN)", "sizeof(size_t)"),
    *(
        f"M_{name}{suffix}"
        for name in [
            "E",
            "LOG2E",
            "LOG10E",
            "LN2",
            "LN10",
            "PI",
            "PI_2",
            "PI_4",
            "1_PI",
            "2_PI",
            "SQRT2",
            "SQRT1_2",
        ]
        for suffix in ("", "_F")
    ),
)
PREDEFINED = (
    "kernel void tell(global double *out) {\n"
    + "".join(f"#ifdef {name}\n*out = 1;\n#endif\nout++;\n" for name in MACROS)
    + "".join(f"*out++ = {name};\n" for name in CONSTANTS)
    + "}\n"
)

# Each image type, with the lanes of a 4-element vector that address it.
IMAGE_TYPES = {
    "image1d_t": "x",
    "image1d_buffer_t": "x",
    "image1d_array_t": "xy",
    "image2d_t": "xy",
    "image2d_array_t": "xyzw",
    "image3d_t": "xyzw",
}
TEXELS = {"f": "float4", "i": "int4", "ui": "uint4"}
ADDRESSING = ("NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT")
SAMPLERS = [
    (normalised, addressing, filtering)
    for normalised, addressing, filtering in product(
        (False, True), ADDRESSING, ("NEAREST", "LINEAR")
    )
    if normalised or "REPEAT" not in addressing
]


def image_program(image):
    lanes, text = IMAGE_TYPES[image], ""
    at, whole = (
        f"at[get_global_id(0)].{lanes}",
        f"convert_int4(at[get_global_id(0)]).{lanes}",
    )
    for suffix, texel in TEXELS.items():
        reads = {"plain": whole}
        if "buffer" not in image:
            reads.update(real=f"sampler, {at}", whole=f"sampler, {whole}")
            for number, (normalised, addressing, filtering) in enumerate(SAMPLERS):
                text += (
                    f"constant sampler_t s{suffix}{number} = CLK_ADDRESS_{addressing} | "
                    f"CLK_NORMALIZED_COORDS_{str(normalised).upper()} | CLK_FILTER_{filtering};\n"
                )
                reads[f"literal{number}"] = f"s{suffix}{number}, {at}"
        for name, arguments in reads.items():
            text += (
                f"kernel void {name}_{suffix}(read_only {image} image, sampler_t sampler, "
                f"global float4 *at, global {texel} *out) {{\n"
                f"  out[get_global_id(0)] = read_image{suffix}(image, {arguments});\n}}\n"
            )
        text += (
            f"kernel void write_{suffix}(write_only {image} image, global float4 *at, "
            f"global {texel} *in) {{\n"
            f"  write_image{suffix}(image, {whole}, in[get_global_id(0)]);\n}}\n"
        )
    queries = ["width(image)", "channel_order(image)", "channel_data_type(image)"]
    if "1d" not in image:
        queries += ["height(image)", "dim(image).y"]
    if "3d" in image:
        queries += ["depth(image)", "dim(image).z", "dim(image).w"]
    if "array" in image:
        queries += ["array_size(image)"]
    for access in ("read_only", "write_only"):
        # Through a function that asks not to be inlined, which PTX cannot honour.
        text += f"__attribute__((noinline)) void ask_{access}({access} {image} image, "
        text += "global int *out) {\n"
        text += "".join(f"  *out++ = get_image_{query};\n" for query in queries) + "}\n"
        text += f"kernel void query_{access}({access} {image} image, global int *out) {{\n"
        text += f"  ask_{access}(image, out);\n}}\n"
    return "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n" + text


def language_programs():
    texts = {"ranges": RANGES, "arguments": ARGUMENTS, "printf": PRINTF}
    texts.update(predefined=PREDEFINED, unfused=UNFUSED, registers=REGISTERS, border=BORDER)
    texts.update({image: image_program(image) for image in IMAGE_TYPES})
    entries = [Entry(name, text, [], []) for name, text in texts.items()]
    entries += dialect.entries() + shortcuts.entries() + open_cases.entries("nvidia")
    entries += [Entry(name, text, [option], []) for name, (text, option) in LIMITED.items()]
    return entries + [
        Entry(f"fused{n}", FUSED, o.split(), []) for n, o in enumerate(OPTIONS)
    ]


def overload_programs():
    return [Entry(batch.name, batch.text, [], []) for batch in batches()]


def example(targets):
    folder = support.prebuilt(
        "example/clsort", lambda _: corpus.ROOT / "example_project", targets
    )
    shutil.copy(corpus.ROOT / "example_project/src/clsort/__init__.py", folder)
    return folder


BUILDERS = {
    "language": lambda t: support.prebuilt_programs("language", language_programs, t),
    "overloads": lambda t: support.prebuilt_programs("overloads", overload_programs, t),
    "late": lambda t: support.prebuilt("late", late_uses.write_project, t),
    "division": lambda t: support.prebuilt_programs(
        "division",
        lambda: [Entry("division", DIVISION, ["-DN=3"], [])],
        t,
        "late-defines = ['N']",
    ),
    "corpus": corpus_load.prepare,
    "example": example,
}

if __name__ == "__main__":
    for build in BUILDERS.values():
        build(None)
