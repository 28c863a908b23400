"""What each operation computes, by its name in AMD's RDNA 3 reference, less its types."""

import operator

import numpy as np


def _count(shift, value):
    return shift.astype(value.dtype) & 8 * value.itemsize - 1


def _wide(x):
    return x.astype(f"{x.dtype.kind}8")


def _fused(a, b, c):
    return (np.longdouble(a) * b + c).astype(a.dtype)


def _field(value, start, width):
    unused = 32 - (width & 31)
    return np.where(width & 31, value >> (start & 31) << unused >> unused, 0)


def _permuted(high, low, selector):
    pool = np.hstack([x.copy().view(np.uint8).reshape(32, 4) for x in (low, high)])
    signs = (pool[:, 1::2] >> 7) * np.uint8(255)
    pool = np.hstack([pool, signs, np.tile(np.uint8([0, 255]), (32, 1))])
    picks = np.minimum(selector.copy().view(np.uint8).reshape(32, 4), 13)
    return np.take_along_axis(pool, picks, 1).view(np.uint32)[:, 0]


def _leading_zeros(x):
    return np.where(x, 32 - np.frexp(x)[1], -1)


def _reversed(x):
    return np.array([int(f"{word:0{8 * x.itemsize}b}"[::-1], 2) for word in x], x.dtype)


OPERATIONS = {
    **dict.fromkeys(("bfrev", "brev"), _reversed),
    **dict.fromkeys(("mov", "cvt", "sext"), lambda a: a),
    **dict.fromkeys(("add", "add_nc"), operator.add),
    **dict.fromkeys(("sub", "sub_nc"), operator.sub),
    **dict.fromkeys(("subrev", "subrev_nc"), lambda a, b: b - a),
    **dict.fromkeys(("mul", "mul_lo"), operator.mul),
    **dict.fromkeys(("fma", "fmac", "fmamk", "fmaak"), _fused),
    **dict.fromkeys(("rcp", "rcp_iflag"), lambda a: 1 / a),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.inv,
    "min": np.fmin,
    "max": np.fmax,
    "abs": abs,
    "sqrt": np.sqrt,
    "ldexp": np.ldexp,
    "ceil": np.ceil,
    "floor": np.floor,
    "trunc": np.trunc,
    "rndne": np.rint,
    "bfe": _field,
    "perm": _permuted,
    "clz": _leading_zeros,
    **dict.fromkeys(("lshr", "ashr"), lambda a, b: a >> _count(b, a)),
    **dict.fromkeys(("lshrrev", "ashrrev"), lambda b, a: a >> _count(b, a)),
    "ctz": lambda a: np.frexp(a & -a)[1] - 1,
    "lshl": lambda a, b: a << _count(b, a),
    "lshlrev": lambda b, a: a << _count(b, a),
    "and_not1": lambda a, b: a & ~b,
    "or_not1": lambda a, b: a | ~b,
    "xnor": lambda a, b: ~(a ^ b),
    "mul_hi": lambda a, b: _wide(a) * b >> 32,
    "mad": lambda a, b, c: _wide(a) * b + c,
    "add3": lambda a, b, c: a + b + c,
    "or3": lambda a, b, c: a | b | c,
    "xor3": lambda a, b, c: a ^ b ^ c,
    "xad": lambda a, b, c: (a ^ b) + c,
    "and_or": lambda a, b, c: a & b | c,
    "bfi": lambda a, b, c: a & b | ~a & c,
    "add_lshl": lambda a, b, c: a + b << (c & 31),
    "lshl_add": lambda a, b, c: (a << (b & 31)) + c,
    "lshl_or": lambda a, b, c: a << (b & 31) | c,
    "alignbit": lambda a, b, c: (_wide(a) << 32 | b) >> (c & 31),
    "min3": lambda a, b, c: np.fmin(np.fmin(a, b), c),
    "max3": lambda a, b, c: np.fmax(np.fmax(a, b), c),
    "minmax": lambda a, b, c: np.fmax(np.fmin(a, b), c),
    "maxmin": lambda a, b, c: np.fmin(np.fmax(a, b), c),
    "med3": lambda a, b, c: np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c)),
    "frexp_mant": lambda a: np.frexp(a)[0],
    "frexp_exp": lambda a: np.frexp(a)[1],
}
# Sources that are not of the instruction's type: its name, and their place and kind.
OTHER_KINDS = {
    **dict.fromkeys(("lshl", "lshr", "ashr", "ldexp"), (1, "i32")),
    **dict.fromkeys(("lshlrev", "lshrrev", "ashrrev"), (0, "i32")),
}


def compare(name, a, b):
    """`nlt` is not `lt`, and so true for a NaN."""
    if name in ("lg", "ne"):
        return (a < b) | (a > b)
    return ~compare(name[1:], a, b) if name[0] == "n" else getattr(operator, name)(a, b)


def convert(values, dtype):
    """From a real, the GPU saturates, and makes 0 of a NaN."""
    if values.dtype.kind == "f" and dtype.kind != "f":
        limits = np.iinfo(dtype)
        values = np.nan_to_num(np.float64(values)).clip(limits.min, limits.max)
    return values.astype(dtype)
