"""Programs for which our compiler takes another way than the driver's."""

import random

from benchmarks.corpus import Entry

WORDS_OF_AN_ITEM, LOOP_COUNT = 128, 150
_INDICES = ("0", "0", "3", "k", "k", "i", "i", "i + 1", "2 * i", "n - i", "b[i] & 15")


def _loop(number):
    """Its three pointers are one buffer, at places that each work-item reads."""
    choice = random.Random(number).choice

    def place():
        return f"{choice('abc')}[{choice(_INDICES)}]"

    def statement():
        guard = choice(["", "", "", f"if ({place()} & 1) "])
        return f"{guard}{place()} {choice(['+=', '^=', '='])} {place()} * 3 + {place()};"

    kind = choice(["uint", "uint", "uchar"])
    body = " ".join(statement() for _ in range(choice([1, 1, 2])))
    return f"""
kernel void loop{number}(global const int4 *at, global uint *a, global uint *b, global {kind} *c) {{
  int item = get_global_id(0) * {WORDS_OF_AN_ITEM};
  int4 own = at[get_global_id(0)];
  int n = own.w / 4, k = own.w % 4;
  a += item + own.x, b += item + own.y, c += (item + own.z) * (4 / sizeof(*c));
  for (int i = 0; i < n; i++) {{ {body} }}
}}
"""


LOOPS = "".join(map(_loop, range(LOOP_COUNT)))

BLOCK_KINDS = (("uchar", 131), ("ushort", 64), ("uint", 33), ("ulong2", 65), ("uint", 1025))
BLOCKS = "".join(
    f"""
typedef struct {{ {kind} a[{count}]; }} Block{count};
kernel void block{count}(global Block{count} *blocks, int n) {{
  Block{count} copy = blocks[1], zeros = {{0}};
  local Block{count} shared;
  copy.a[n] += 1, zeros.a[n] += 2;
  shared = blocks[n];
  barrier(CLK_LOCAL_MEM_FENCE);
  blocks[2] = copy, blocks[4] = zeros, blocks[6] = shared, blocks[8] = blocks[n + 4];
}}
"""
    for kind, count in BLOCK_KINDS
)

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
    texts = {"loops": LOOPS, "blocks": BLOCKS, "powers": POWERS, "sums": SUMS_OF_BUILT_INS}
    return [Entry(name, text, [], []) for name, text in texts.items()]
