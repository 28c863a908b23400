"""Uses pyopencl's arrays in all the usual ways, for `make pyopencl-pack` to record.

pyopencl writes a program for each operation and each combination of types.
"""

import operator
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pyopencl as cl
from pyopencl import array, clmath, clrandom

REALS, COMPLEX = ("float32", "float64"), ("complex64", "complex128")
INTEGERS = ("int32", "int64", "uint32")
# Comparisons give int8, and pictures come as the others. These get only the basics.
SMALL = ("int8", "uint8", "uint16")
# What else an array of each type commonly meets.
PARTNERS = {
    "float32": ("float64", "int32", "complex64"),
    "float64": ("float32", "int32", "int64", "complex128"),
    "complex64": ("float32",),
    "complex128": ("float64",),
    "int32": ("int64", "float32", "float64"),
    "int64": ("int32", "float64"),
}
ARITHMETIC = "add", "sub", "mul", "truediv", "pow"
BITWISE = "and", "or", "xor"
COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"
OF_COMPLEX = "sqrt exp log sin cos tan sinh cosh tanh"
OF_REALS = (
    "acos asin atan ceil floor fabs log10 log2 log1p exp2 expm1 erf erfc round rint trunc"
)


def apply(name, x, y):
    if (name, x.dtype.kind) in (("sub", "u"), ("pow", "u"), ("pow", "i")):
        return  # pyopencl fails at these
    function = getattr(operator, f"__{name}__")
    function(x, y)
    if np.isscalar(y):
        function(y, x)
    in_place = getattr(operator, f"__i{name}__", None)
    is_same_kind = np.result_type(x.dtype, getattr(y, "dtype", y)).kind == x.dtype.kind
    if in_place and is_same_kind and (name != "truediv" or x.dtype.kind in "fc"):
        in_place(x.copy(), y)


def basics(x, ones):
    x.copy().fill(2)
    array.zeros_like(x)
    for other in (*REALS, *INTEGERS[:2], *COMPLEX * (x.dtype.kind in "fc")):
        if x.dtype.kind != "c" or other in COMPLEX:
            x.astype(other)
    array.sum(x)
    for name in ARITHMETIC[:3]:
        apply(name, x, x)
    if x.dtype.kind != "c":
        array.max(x), array.min(x), x.any(), x.all()
    if x.dtype.kind in "iu":
        for name in BITWISE:
            apply(name, x, x)
    if x.dtype == np.int8:
        array.sum(x, dtype=np.int32), array.sum(x, dtype=np.int64), array.logical_not(x)
        array.logical_and(x, x), array.logical_or(x, x)
        for kind in (*REALS, *INTEGERS[:2]):
            array.if_positive(x, ones(kind), ones(kind)), x * ones(kind), ones(kind) * x


def arithmetic(x, ones):
    kind = x.dtype.kind
    scalars, factors = [2, 0.5, x.dtype.type(2)], [2, x.dtype.type(2)]
    if kind in "fc":
        scalars += np.float32(2), np.float64(2)
        factors.append(0.5)
        apply("mul", x, 1j)
    for name in ARITHMETIC:
        for other in (x, *scalars):
            apply(name, x, other)
    for other in map(ones, PARTNERS.get(x.dtype.name, ())):
        for name in ARITHMETIC[:4]:
            apply(name, x, other)
    for factor in factors:
        x.mul_add(factor, x, factor)
    operator.neg(x), abs(x), x.conj(), x.real, x.imag, x.reverse()
    for name in COMPARISONS * (kind != "c"):
        apply(name, x, x), apply(name, x, 1)
    for name in BITWISE * (kind in "iu"):
        apply(name, x, 1)
    if kind != "c":
        for other in x, x.dtype.type(0):
            array.maximum(x, other), array.minimum(x, other)
        array.if_positive(x, x, x)


def whole_arrays(x, ones):
    array.dot(x, x), array.vdot(x, x)
    array.concatenate([x, x]), array.stack([x, x])
    if x.dtype.kind != "c":
        array.arange(x.queue, 8, dtype=x.dtype), array.cumsum(x), array.diff(x)
        for other in SMALL[:2]:
            x.astype(other)
    if x.dtype == np.float32:
        array.sum(x, dtype=np.float64), array.dot(x, x, dtype=np.float64)
    for indices in map(ones, INTEGERS[:2]):
        x.copy()[indices] = x[indices]
        array.take(x, indices)


def mathematics(x, _ones):
    names = {"f": f"{OF_COMPLEX} {OF_REALS}", "c": OF_COMPLEX}.get(x.dtype.kind, "")
    for name in names.split():
        getattr(clmath, name)(x)
    if x.dtype.kind == "f":
        clmath.atan2(x, x), clmath.fmod(x, x)
    if x.dtype.kind != "c":
        bounds = {"a": 0, "b": 9}
        clrandom.rand(x.queue, 8, x.dtype, **bounds)
        for generator in clrandom.PhiloxGenerator, clrandom.ThreefryGenerator:
            generator(x.context).uniform(x.queue, 8, x.dtype, **bounds)
            if x.dtype.kind == "f":
                generator(x.context).normal(x.queue, 8, x.dtype)


def run(use, dtype):
    warnings.simplefilter("ignore")
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)

    def ones(kind):
        return array.to_device(queue, np.ones(8, kind))

    use(ones(dtype), ones)
    queue.finish()


if __name__ == "__main__":
    uses = basics, arithmetic, whole_arrays, mathematics
    work = [(use, dtype) for use in uses for dtype in (*REALS, *COMPLEX, *INTEGERS)]
    work.remove((mathematics, "uint32"))
    work += [(basics, dtype) for dtype in SMALL]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(run, *zip(*work, strict=True)))
