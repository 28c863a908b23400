"""Writes cases as programs, runs them, and compares two builds' results."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from .catalogue import FAMILIES, TYPES

ELEMENTS = 8192  # of each input; a case of width 16 runs a sixteenth as many items
GROUP = 32
SCRATCH = 512  # bytes for each work-item
UNWRITTEN = 0xA5  # each byte of the results before a kernel runs
CASES_PER_KERNEL = 12
KERNELS_PER_PROGRAM = 25
KINDS = ("edges", "moderate", "positive")
DTYPES = dict(zip(TYPES, map(np.dtype, "bBhHiIqQfd"), strict=True))

_HEAD = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
"""
_KERNEL = """
kernel void k{number}(global const char *in, global char *out, global long16 *scratch,
                      constant long16 *c, local long16 *group_l) {{
  uint i = get_global_id(0), first = get_group_id(0) * {group};
  global long16 *g = scratch + 4 * i, *group_g = scratch + 4 * first;
  local long16 *l = group_l + 4 * get_local_id(0);
{cases}}}
"""


class Batch(NamedTuple):
    """One program's worth of cases."""

    name: str
    cases: tuple

    def kernels(self):
        starts = range(0, len(self.cases), CASES_PER_KERNEL)
        return [self.cases[start : start + CASES_PER_KERNEL] for start in starts]

    @property
    def text(self):
        return _HEAD + "".join(
            _KERNEL.format(
                number=number,
                group=GROUP,
                cases="".join(_case_code(*pair) for pair in enumerate(cases)),
            )
            for number, cases in enumerate(self.kernels())
        )


def batches(families=FAMILIES, keep=lambda case: True):
    found = []
    for family in families:
        cases = tuple(filter(keep, family()))
        # Math compiles far slower than the rest, and batches are the unit of parallelism.
        size = CASES_PER_KERNEL * (5 if "math" in family.__name__ else KERNELS_PER_PROGRAM)
        for start in range(0, len(cases), size):
            name = f"{family.__name__}_{start // size}"
            found.append(Batch(name, cases[start : start + size]))
    return found


def split(type_name):
    """`float3` is ("float", 3, 4): element, width, and width in memory."""
    element, width = re.fullmatch(r"([a-z]+)(\d*)", type_name).groups()
    return element, int(width or 1), {"": 1, "3": 4}.get(width) or int(width)


def alignment(case):
    """The size of its widest type, and at least 8."""
    types = map(split, (case.result, *case.arguments))
    return max(8, *(DTYPES[element].itemsize * padded for element, _, padded in types))


def _items(case):
    return ELEMENTS // max(split(name)[2] for name in (case.result, *case.arguments))


def _input_offset(kind, element, position):
    return ((KINDS.index(kind) * len(TYPES) + TYPES.index(element)) * 3 + position) * 8


def _case_code(slot, case):
    loads = "".join(
        f"{name} {'xyz'[position]} = ((global const {name} *)(in + "
        f"{_input_offset(case.inputs, split(name)[0], position) * ELEMENTS}))[i]; "
        for position, name in enumerate(case.arguments)
    )
    private = f"long p[48] __attribute__((aligned({alignment(case)}))); "
    private *= "*)p" in case.code
    store = f"((global {case.result} *)(out + {slot * ELEMENTS * 16}))[i] = r;"
    body = f"{private}{loads}{case.result} r; {case.code} {store}"
    return f"  if (first < {_items(case)}) {{ {body} }}\n"


def _edge_values(dtype):
    if dtype.kind != "f":
        info = np.iinfo(dtype)
        powers = [
            2**bit + step for bit in (7, 8, 15, 16, 24, 31, 32, 53) for step in (-1, 1)
        ]
        sizes = [0, 1, 2, 3, 7, 31, 64, 128, 150, 1075, *powers, info.max, info.max - 1]
        values = {*sizes, *(-size for size in sizes), info.min}
        return np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)
    info = np.finfo(dtype)
    sizes = [
        0,
        info.smallest_subnormal,
        info.tiny,
        info.eps,
        0.25,
        0.5,
        1 - info.epsneg,
    ]
    sizes += [
        1,
        1 + info.eps,
        1.5,
        2,
        2.5,
        3,
        np.pi,
        127.5,
        255.5,
        32767.5,
        65504,
        65520,
    ]
    sizes += [
        2**23 + 1,
        2**31,
        2**32,
        2**63,
        2**64,
        1e-20,
        6e-8,
        1e20,
        info.max,
        np.inf,
    ]
    return np.array([*sizes, *(-float(size) for size in sizes), -0.0, np.nan], dtype)


def _values(kind, dtype, position, random):
    if kind != "edges" and dtype.kind == "f":
        low, high = (-12, 12) if kind == "moderate" else (0.25, 12)
        values = random.uniform(low, high, ELEMENTS)
        values[::4] = np.ceil(values[::4] * 2) / 2  # ties, and equal arguments
        return (values + 0.0).astype(dtype)
    values = np.frombuffer(random.bytes(ELEMENTS * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        values[np.isnan(values)] = np.nan  # OpenCL leaves signalling NaNs open
        small = ELEMENTS // 4
        values[-small:] = random.normal(size=small) * 10.0 ** random.integers(-2, 3, small)
    else:
        small = ELEMENTS // 8
        values[-small:] = random.integers(-40, 40, small).astype(dtype)
    # x and y meet in every pair of edge values.
    edges = _edge_values(dtype)
    pairs = np.arange(min(len(edges) ** 2, ELEMENTS // 2))
    picks = (pairs % len(edges), pairs // len(edges), random.permutation(pairs))[position]
    values[: len(pairs)] = edges[picks % len(edges)]
    return values


@cache
def inputs():
    random = np.random.default_rng(1)
    memory = np.zeros((len(KINDS), len(TYPES), 3, ELEMENTS * 8), np.uint8)
    for kind, element, position in np.ndindex(memory.shape[:3]):
        values = _values(KINDS[kind], DTYPES[TYPES[element]], position, random)
        memory[kind, element, position, : values.nbytes] = values.view(np.uint8)
    return memory.ravel()


def _view(memory, type_name, items):
    element, width, padded = split(type_name)
    return memory.view(DTYPES[element])[: items * padded].reshape(items, padded)[:, :width]


def run(program, batch, queue):
    """Each case's results, a row for each work-item."""
    copied = cl.mem_flags.COPY_HOST_PTR
    source = cl.Buffer(queue.context, copied, hostbuf=inputs())
    constants = cl.Buffer(queue.context, copied, hostbuf=inputs()[5000:5512])
    scratch = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, ELEMENTS * SCRATCH)
    results = []
    for number, cases in enumerate(batch.kernels()):
        memory = np.full((len(cases), ELEMENTS * 16), UNWRITTEN, np.uint8)
        out = cl.Buffer(queue.context, copied, hostbuf=memory)
        kernel = cl.Kernel(program, f"k{number}")
        local = cl.LocalMemory(GROUP * SCRATCH)
        for position, value in enumerate((source, out, scratch, constants, local)):
            kernel.set_arg(position, value)
        cl.enqueue_nd_range_kernel(queue, kernel, (ELEMENTS,), (GROUP,))
        cl.enqueue_copy(queue, memory, out)
        pairs = zip(memory, cases, strict=True)
        results += [_view(row, case.result, _items(case)) for row, case in pairs]
    return results


def arguments_of(case):
    return [
        _view(
            inputs()[_input_offset(case.inputs, split(name)[0], position) * ELEMENTS :],
            name,
            _items(case),
        )
        for position, name in enumerate(case.arguments)
    ]


def differing(case, found, expected):
    """Where two results are further apart than the case allows."""
    if found.dtype.kind != "f":
        return found != expected
    with np.errstate(all="ignore"):
        largest = np.finfo(found.dtype).max
        # Infinity counts as one step past the largest number.
        a, b = (np.clip(values, -largest, largest) for values in (found, expected))
        step = np.spacing(np.minimum(np.maximum(abs(a), abs(b)), largest / 2 * 1.5))
        close = abs(a - b) <= case.ulps * step + case.absolute
    if not (case.ulps or case.absolute):
        close = found == expected
    if case.function not in ("fmax", "fmin", "max", "min", "maxmag", "minmag", "clamp"):
        zeros = (found == 0) & (expected == 0) & (not case.absolute)
        close &= ~zeros | (np.signbit(found) == np.signbit(expected))
    return ~(close | (np.isnan(found) & np.isnan(expected)))


def mismatches(batch, found, expected, excuse=None):
    """A line for each case that differs. `excuse` masks the reference's own faults."""
    lines = []
    for case, ours, theirs in zip(batch.cases, found, expected, strict=True):
        wrong = differing(case, ours, theirs)
        if wrong.any() and excuse:
            wrong &= ~excuse(case, arguments_of(case), ours)
        if wrong.any():
            item, lane = np.argwhere(wrong)[0]
            lanewise = case.function != "normalize" and ours.shape[1] > 1
            given = [
                values[item, lane]
                if lanewise and values.shape == ours.shape
                else values[item]
                for values in arguments_of(case)
            ]
            lines.append(
                f"{case.result} {case.function}({', '.join(case.arguments)}): "
                f"{wrong.sum()} differ, as at {' '.join(map(str, given))}: "
                f"{ours[item, lane]!s} against {theirs[item, lane]!s}"
            )
    return lines
