"""The overloads, listed from the OpenCL C 1.2 specification."""

from itertools import product
from typing import NamedTuple

SIGNED = ("char", "short", "int", "long")
INTEGERS = tuple(sign + name for name in SIGNED for sign in ("", "u"))
REALS = ("float", "double")
TYPES = INTEGERS + REALS
WIDTHS = ("", "2", "3", "4", "8", "16")
VECTORS = WIDTHS[1:]
ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")
# The names of the scratch memory that a case's code may use.
WRITABLE = {"global": "g", "local": "l", "private": "p"}
SPACES = {**WRITABLE, "constant": "c"}


class Case(NamedTuple):
    """`code` computes `r` from `x`, `y` and `z`."""

    function: str
    result: str
    arguments: tuple
    code: str
    ulps: float = 0
    # Other than "edges", inputs keep to where the specification defines the result.
    inputs: str = "edges"
    absolute: float = 0  # an error allowed as well, where OpenCL gives no ULP bound
    only_nvidia: bool = False  # the implementation chooses, and we follow NVIDIA


def call(function, result, *arguments, **tolerance):
    code = f"r = {function}({', '.join('xyz'[: len(arguments)])});"
    return Case(function, result, arguments, code, **tolerance)


def signed(name):
    return {"float": "int", "double": "long"}.get(name, name.removeprefix("u"))


def unsigned(name):
    return "u" + signed(name)


def parse_ulps(table):
    return {name: ulps for ulps, names in table.items() for name in names.split()}


UNARY_ULPS = parse_ulps(
    {
        0: "ceil fabs floor logb rint round trunc",
        2: "cbrt log1p rsqrt",
        3: "exp exp2 exp10 expm1 log log2 log10 sqrt",
        4: "acos acosh asin asinh cos cosh cospi sin sinh sinpi",
        5: "acospi asinpi atan atanh atanpi tan tanh",
        6: "tanpi",
        16: "erf erfc tgamma",
    }
)
BINARY_ULPS = parse_ulps(
    {
        0: "copysign fdim fmax fmin fmod maxmag minmag nextafter remainder",
        4: "hypot",
        6: "atan2 atan2pi",
        16: "pow powr",
    }
)
REDUCED = ("cos", "exp", "exp2", "exp10", "log", "log2", "log10")
REDUCED += ("recip", "rsqrt", "sin", "sqrt", "tan", "divide", "powr")


def exact_math():
    for t, n in product(REALS, WIDTHS):
        v = t + n
        for name in ("ceil", "fabs", "floor", "rint", "trunc"):
            yield call(name, v, v)
        for name in ("copysign", "fmax", "fmin", "maxmag", "minmag"):
            yield call(name, v, v, v)
        for name in ("fmax", "fmin") if n else ():
            yield call(name, v, v, t)
        yield call("sqrt", v, v, ulps=3 if t == "float" else 0)
        yield call("fma", v, v, v, v)
        yield call("mad", v, v, v, v, inputs="moderate", absolute=1e-4)
        yield call("nan", v, unsigned(t) + n)


def math():
    exact = {case.function for case in exact_math()}
    for t, n in product(REALS, WIDTHS):
        v, ints = t + n, "int" + n
        for table, count in ((UNARY_ULPS, 1), (BINARY_ULPS, 2)):
            for name in sorted(table.keys() - exact):
                yield call(name, v, *[v] * count, ulps=table[name])
        yield call("lgamma", v, v, ulps=16, absolute=1e-5)
        yield call("ilogb", ints, v)
        yield call("ldexp", v, v, ints)
        if n:
            yield call("ldexp", v, v, "int")
        yield call("pown", v, v, ints, ulps=16)
        yield call("rootn", v, v, ints, ulps=16)
        yield Case("pow", v, (v,), f"r = pow(x, ({v})2);", ulps=16)
        yield Case("pown", v, (v,), f"r = pown(x, ({ints})3);", ulps=16)
    for name, n in product(REDUCED, WIDTHS):
        types = ["float" + n] * (3 if name in ("divide", "powr") else 2)
        yield call(f"half_{name}", *types, ulps=8192, inputs="positive")
        yield call(f"native_{name}", *types, ulps=8192, inputs="positive", only_nvidia=True)
        for family in () if n else ("half", "native"):
            yield call(f"{family}_{name}", *types, ulps=4, only_nvidia=True)


def math_with_pointers():
    for t, n, (space, scratch) in product(REALS, WIDTHS, WRITABLE.items()):
        v, ints = t + n, "int" + n
        for name, second, arguments, tolerance in (
            ("fract", v, (v,), {}),
            ("modf", v, (v,), {}),
            ("frexp", ints, (v,), {}),
            ("sincos", v, (v,), {"ulps": 4}),
            ("lgamma_r", ints, (v,), {"ulps": 16, "absolute": 1e-5, "inputs": "moderate"}),
            ("remquo", ints, (v, v), {"inputs": "moderate"}),
        ):
            out = f"({space} {second} *){scratch}"
            invoke = f"{name}({', '.join('xy'[: len(arguments)])}, {out})"
            yield Case(name, v, arguments, f"r = {invoke};", **tolerance)
            # An implementation may give more than seven bits of the quotient.
            read = f"*{out} % 128" if name == "remquo" else f"*{out}"
            yield Case(name, second, arguments, f"{invoke}; r = {read};", **tolerance)


def integer():
    for t, n in product(INTEGERS, WIDTHS):
        v, u = t + n, unsigned(t) + n
        yield call("abs", u, v)
        yield call("abs_diff", u, v, v)
        for name in ("clz", "popcount"):
            yield call(name, v, v)
        for name in (
            "add_sat",
            "sub_sat",
            "hadd",
            "rhadd",
            "max",
            "min",
            "mul_hi",
            "rotate",
        ):
            yield call(name, v, v, v)
        for name in ("mad_hi", "mad_sat"):
            yield call(name, v, v, v, v)
        for bound in dict.fromkeys((v, t)):
            yield Case("clamp", v, (v, bound, bound), "r = clamp(x, min(y, z), max(y, z));")
        for name in ("max", "min") if n else ():
            yield call(name, v, v, t)
        if signed(t) != "long":
            yield call("upsample", INTEGERS[INTEGERS.index(t) + 2] + n, v, u)
        if signed(t) == "int":
            yield Case("mul24", v, (v, v), "r = mul24(x >> 8, y >> 8);")
            yield Case("mad24", v, (v, v, v), "r = mad24(x >> 8, y >> 8, z);")
            yield call("mul24", v, v, v, only_nvidia=True)
            yield call("mad24", v, v, v, v, only_nvidia=True)
        yield call("clamp", v, v, v, v, only_nvidia=True)


def common():
    loose = {"inputs": "moderate", "absolute": 1e-4}
    for t, n in product(REALS, WIDTHS):
        v = t + n
        yield call("sign", v, v, inputs="positive")
        yield call("degrees", v, v, ulps=2)
        yield call("radians", v, v, ulps=2)
        for other in dict.fromkeys((v, t)):
            yield call("max", v, v, other, inputs="moderate")
            yield call("min", v, v, other, inputs="moderate")
            yield call("step", v, other, v, inputs="moderate")
            code = "r = clamp(x, y < z ? y : z, y < z ? z : y);"
            yield Case("clamp", v, (v, other, other), code, inputs="moderate")
            yield Case("mix", v, (v, v, other), "r = mix(x, y, fabs(z) / 16);", **loose)
            code = "r = smoothstep(x, x + 1 + fabs(y), z);"
            yield Case("smoothstep", v, (other, other, v), code, **loose)
        yield call("max", v, v, v, only_nvidia=True)
        yield call("min", v, v, v, only_nvidia=True)
        yield call("step", v, v, v, only_nvidia=True)
        yield call("sign", v, v, only_nvidia=True)
        for name in ("clamp", "mix", "smoothstep"):
            yield call(name, v, v, v, v, only_nvidia=True)


def geometric():
    loose = {"inputs": "moderate", "absolute": 1e-4}
    for t, n in product(REALS, WIDTHS[:4]):
        v = t + n
        yield call("dot", t, v, v, **loose)
        yield call("length", t, v, ulps=5)
        yield call("distance", t, v, v, ulps=11)
        yield call("normalize", v, v, ulps=6, absolute=1e-30)
        if n in ("3", "4"):
            yield call("cross", v, v, v, **loose)
        if t == "float":
            yield call("fast_length", t, v, ulps=8192, inputs="moderate")
            yield call("fast_distance", t, v, v, ulps=8192, inputs="moderate")
            yield call("fast_normalize", v, v, ulps=8192, inputs="positive")
            yield call("fast_length", t, v, ulps=2, only_nvidia=True)
            yield call("fast_normalize", v, v, ulps=2, only_nvidia=True)


def relational():
    pairs = (
        "equal notequal greater greaterequal less lessequal lessgreater ordered unordered"
    )
    for t, n in product(REALS, WIDTHS):
        v, truth = t + n, signed(t) + n if n else "int"
        for name in ("isfinite", "isinf", "isnan", "isnormal", "signbit"):
            yield call(name, truth, v)
        for name in pairs.split():
            yield call(f"is{name}", truth, v, v)
    for t, n, name in product(SIGNED, WIDTHS, ("any", "all")):
        yield call(name, "int", t + n)
    for t, n in product(TYPES, WIDTHS):
        v = t + n
        yield call("bitselect", v, v, v, v)
        yield call("select", v, v, v, signed(t) + n)
        yield call("select", v, v, v, unsigned(t) + n)


def convert():
    for to, source, n, rounding in product(TYPES, TYPES, WIDTHS, ROUNDINGS):
        types = (to + n, source + n)
        if to in INTEGERS:
            yield call(f"convert_{to}{n}_sat{rounding}", *types)
        can_overflow = to in INTEGERS and source in REALS
        inputs = "positive" if can_overflow else "edges"
        yield call(f"convert_{to}{n}{rounding}", *types, inputs=inputs)
        if can_overflow and not n:
            yield call(f"convert_{to}{rounding}", *types, only_nvidia=True)


def shuffle():
    sizes = ("2", "4", "8", "16")
    for t, m, n in product(TYPES, sizes, sizes):
        yield call("shuffle", t + n, t + m, unsigned(t) + n)
        yield call("shuffle2", t + n, t + m, t + m, unsigned(t) + n)


def _filled(space, element, vector):
    """Code that puts `x` into scratch memory, and the pointer to read it by."""
    pointer = f"({space} {element} *){SPACES[space]}"
    if space == "constant":
        return "", pointer
    cells = f"(({space} {vector} *){SPACES[space]})"
    return f"{cells}[0] = {cells}[1] = {cells}[2] = x;", pointer


def vector_storage():
    for t, n in product(TYPES, VECTORS):
        v, padded = t + n, t + n.replace("3", "4")
        for space in SPACES:
            fill, pointer = _filled(space, t, padded)
            code = f"{fill} r = vload{n}(1, {pointer} + 1);"
            yield Case(f"vload{n}", v, (padded,), code)
            if fill:
                code = f"{fill} vstore{n}(y, 1, {pointer} + 1);"
                code += f"r = (({space} {padded} *){SPACES[space]})[1];"
                yield Case(f"vstore{n}", padded, (padded, v), code)


def half_storage():
    for n, space, aligned in product(WIDTHS, SPACES, ("", "a")):
        if aligned and not n:
            continue
        bits = "ushort" + n.replace("3", "4")
        fill, pointer = _filled(space, "half", bits)
        name = f"vload{aligned}_half{n}"
        yield Case(name, "float" + n, (bits,), f"{fill} r = {name}(1, {pointer});")
        for t, rounding in product(REALS, ROUNDINGS) if fill else ():
            name = f"vstore{aligned}_half{n}{rounding}"
            code = f"{fill} {name}(y, 1, {pointer});"
            code += f"r = (({space} {bits} *){SPACES[space]})[1];"
            # A NaN's payload is the implementation's to choose.
            code += f"r = (r & ({bits})0x7fff) > ({bits})0x7c00 ? ({bits})0x7e00 : r;"
            yield Case(name, bits, (bits, t + n), code)


def atomics():
    operands = {"inc": "", "dec": "", "cmpxchg": ", (z & 1) ? x : y, z"}
    operations = ("add", "sub", "xchg", "min", "max", "and", "or", "xor", *operands)
    kinds = [("atomic", "int"), ("atomic", "uint"), ("atomic", "float")]
    kinds += [("atom", t) for t in ("int", "uint", "long", "ulong")]
    for (prefix, t), space, operation in product(kinds, ("global", "local"), operations):
        if t != "float" or operation == "xchg":
            name, cell = (
                f"{prefix}_{operation}",
                f"(volatile {space} {t} *){SPACES[space]}",
            )
            code = f"*{cell} = x; r.x = {name}({cell}{operands.get(operation, ', y')});"
            yield Case(name, t + "2", (t, t, t), f"{code} r.y = *{cell};")


def async_copies():
    for t, n, strided in product(TYPES, WIDTHS, (False, True)):
        v = t + n
        name = f"async_work_group{'_strided' * strided}_copy"
        stride = 3 if strided else 1
        for to, source in (("local", "global"), ("global", "local")):
            cells = {space: f"(({space} {v} *)group_{SPACES[space]})" for space in SPACES}
            index = {
                "local": "get_local_id(0)",
                "global": f"{stride} * get_local_id(0)",
            }
            both = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
            code = (
                f"{both} {cells[source]}[{index[source]}] = x; {both}"
                f"prefetch({cells['global']}, 1);"
                f"event_t e = {name}({cells[to]}, {cells[source]}, get_local_size(0), "
                f"{'3, ' * strided}0); wait_group_events(1, &e);"
                "mem_fence(CLK_LOCAL_MEM_FENCE); read_mem_fence(CLK_GLOBAL_MEM_FENCE);"
                "write_mem_fence(CLK_GLOBAL_MEM_FENCE);"
                f"r = {cells[to]}[{index[to].replace('get_local_id(0)', '(get_local_id(0) ^ 5)')}];"
            )
            yield Case(name, v, (v,), code)


# Those whose library code needs no GPU.
PORTABLE = (
    *(exact_math, integer, common, geometric),
    *(relational, convert, shuffle, vector_storage),
)
FAMILIES = (*PORTABLE, math, math_with_pointers, half_storage, atomics, async_copies)
