"""Programs for which our compiler takes another way than the driver's."""

from benchmarks.corpus import Entry

EXPONENTS = (2, 3, 4, -1, 0.5)
POWERS = "".join(
    f"kernel void powers_{kind}(global const {kind} *x, global {kind} *out) {{\n"
    f"  x += get_global_id(0), out += get_global_id(0) * {len(EXPONENTS)};\n"
    + "".join(f"  *out++ = pow(*x, ({kind}){y});\n" for y in EXPONENTS)
    + "}\n"
    for kind in ("float", "double")
)

SUMS_OF_BUILT_INS = """
kernel void sums(global const float2 *in, global float2 *out) {
  float2 v = in[get_global_id(0)];
  out[get_global_id(0)] = (float2)(exp(v.x) + v.y, native_log(fabs(v.x)) + v.y);
}
"""


def entries():
    texts = {"powers": POWERS, "sums": SUMS_OF_BUILT_INS}
    return [Entry(name, text, [], []) for name, text in texts.items()]
