"""Tests our library of built-in functions, as far as that is possible without a GPU."""

import os
import re
import shutil
import subprocess
import warnings
import zlib
from itertools import product

import pyopencl as cl
import pytest

from benchmarks import corpus, support
from setuptools_clkernels.compilers.clang.tool import LIBRARY
from setuptools_clkernels.runtime.store import Index
from tests.gpu import programs
from tests.overloads import catalogue, harness
from tests.overloads.specification import follows_the_specification, nvidia_departs
from tests.support import require, require_compiler


def is_sampled(case):
    """Tell whether to test an overload. All of them take minutes, so the default is a fifth."""
    name = f"{case.function} {case.result} {case.arguments}".encode()
    return "CLKERNELS_TEST_EXHAUSTIVE" in os.environ or zlib.crc32(name) % 5 == 0


def ptx_by_name(work):
    """Return the PTX of each program that was built, by the program's name."""
    index = work.index()
    found = {}
    for program in index.programs():
        for name, artifact in product(program.names, program.artifacts):
            found[name] = index.read_code(artifact).decode()
    return found


def test_overloads_resolve_and_assemble_for_nvidia(work):
    require_compiler("nvidia")
    # These options make ptxas quick. The GPU tests use full optimisation.
    quick = ["-cl-nv-opt-level=0", "-cl-nv-maxrregcount=255"]
    batches = harness.batches(keep=is_sampled)
    entries = [corpus.Entry(batch.name, batch.text, quick, []) for batch in batches]
    entries += programs.language_programs()
    corpus.write_project(work.root, entries)
    work.build("nvidia:ptx", CLKERNELS_STRICT=1)
    found = ptx_by_name(work)
    assert found.keys() == {entry.name for entry in entries}
    # A vector that goes through local memory gives the right result, but is much slower.
    in_registers = ("shuffle", "image", "convert", "integer", "relational", "common")
    for name in found:
        if name.startswith(in_registers):
            assert "__local_depot" not in found[name], name
    assert "div.full.f32" in found["fused0"]
    assert "div.approx.ftz.f32" in found["fused1"]
    assert ".reqntid 2, 1, 1" in found["arguments"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("int absent(void); *out = absent();", "it calls absent, which"),
        ('printf("%s", *out ? "a" : "b");', "a string that is not a literal"),
    ],
)
def test_a_warning_names_the_feature_that_nvidia_lacks(work, body, expected):
    require_compiler("nvidia")
    work.declare(
        "",
        "options = ['-cl-std=CL2.0']",
        f"kernel void k(global int *out) {{ {body} }}",
    )
    assert expected in work.build("nvidia")
    assert work.targets() == []


# These replace what the library takes from NVIDIA's libdevice, using the driver's built-ins.
LIBDEVICE_STAND_INS = [
    "constant int __clkernels_relaxed_math = 0;",
    "int __nv_sad(int x, int y, int z) { return abs_diff(x, y) + z; }",
    "uint __nv_usad(uint x, uint y, uint z) { return abs_diff(x, y) + z; }",
    "int __nv_mul24(int x, int y) { return mul24(x, y); }",
    "uint __nv_umul24(uint x, uint y) { return mul24(x, y); }",
    "float __nv_fmul_rn(float x, float y) { return x * y; }",
    "double __nv_dmul_rn(double x, double y) { return x * y; }",
    "int __nv_mulhi(int x, int y) { return mul_hi(x, y); }",
    "uint __nv_umulhi(uint x, uint y) { return mul_hi(x, y); }",
    "long __nv_mul64hi(long x, long y) { return mul_hi(x, y); }",
    "ulong __nv_umul64hi(ulong x, ulong y) { return mul_hi(x, y); }",
    "float __nv_rsqrtf(float x) { return rsqrt(x); }",
    "double __nv_rsqrt(double x) { return rsqrt(x); }",
]


def libdevice_conversions():
    """Return stand-ins for libdevice's conversions, such as `__nv_float2int_rn`."""
    types = {"ll": "long", "ull": "ulong"}  # by libdevice's name for the type
    types.update({name: name for name in ("int", "uint", "float", "double")})
    modes = {"rn": "rte", "rz": "rtz", "ru": "rtp", "rd": "rtn"}
    lines = []
    for source, result, mode in product(types, types, modes):
        result_type = types[result]
        saturation = "" if result_type in catalogue.REALS else "_sat"
        builtin = f"convert_{result_type}{saturation}_{modes[mode]}"
        signature = f"{result_type} __nv_{source}2{result}_{mode}({types[source]} x)"
        lines.append(f"static {signature} {{ return {builtin}(x); }}")
    return lines


def renaming_macros(left_out):
    """Return macros that give each portable function the prefix `our_`."""
    functions = set()
    for family in catalogue.PORTABLE:
        if family.__name__ not in left_out:
            functions.update(case.function for case in family())
    # A renamed function must still reach the compiler's built-in of its old name.
    lines = [
        f"#define __builtin_our_{name}{suffix} __builtin_{name}{suffix}"
        for name, suffix in product(functions, ("", "f"))
    ]
    lines += [f"#undef {name}\n#define {name} our_{name}" for name in sorted(functions)]
    return lines


def renamed_library(family):
    """Return portable.cl as a text that any driver can build, with its functions renamed."""
    text = "".join((LIBRARY / name).read_text() for name in ("overloads.h", "portable.cl"))
    # These families are slow to compile, and no other family needs them.
    left_out = {"convert", "shuffle", "vector_storage"} - {family}
    for large in left_out:
        text = re.sub(rf'#include "portable/{large}.*', "", text)
    text = text.replace("#define BUILTIN ", "#define BUILTIN static ")
    text = re.sub(r'#include "(.*)"', lambda found: (LIBRARY / found[1]).read_text(), text)
    text = text.replace("extern __constant int __clkernels_relaxed_math;", "")
    lines = [*LIBDEVICE_STAND_INS, *libdevice_conversions(), *renaming_macros(left_out)]
    return "\n".join([*lines, text])


def differences_on_this_driver(family, folder):
    """List the results in which our built-ins differ from the driver's own.

    Our built-ins come from the SPIR-V in `folder`. If `folder` is None, the driver compiles
    them from portable.cl.
    """
    warnings.simplefilter("ignore")
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    library = None if folder else renamed_library(family)

    def excuse(case, arguments, found):
        is_right = follows_the_specification(case, arguments, found)
        return is_right | (bool(library) and nvidia_departs(case, arguments))

    lines = []
    batches = sampled_batches(family)
    assert batches
    for batch in batches:
        if folder:
            ours = support.import_loader(folder).load_program(batch.name, context)
        else:
            ours = cl.Program(context, library + batch.text).build()
        theirs = cl.Program(context, batch.text).build()
        results = (harness.run(program, batch, queue) for program in (ours, theirs))
        lines += harness.mismatches(batch, *results, excuse=excuse)
    return lines


def sampled_batches(family):
    """Return the batches of test cases for one family of built-ins."""

    def keep(case):
        if not is_sampled(case):
            return False
        if "storage" in family or "pointers" in family:
            return True
        if case.only_nvidia:
            return False
        if family == "convert":  # there are thousands, so take only scalars and width 3
            return harness.split(case.result)[1] in (1, 3)
        return True

    return harness.batches([getattr(catalogue, family)], keep)


@pytest.mark.parametrize("family", [family.__name__ for family in catalogue.PORTABLE])
def test_portable_functions_agree_with_a_cpu_drivers_own(intel, family):
    differences = support.in_fresh_process(differences_on_this_driver, family, None)
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize("family", [family.__name__ for family in catalogue.FAMILIES])
def test_spirv_is_valid_and_agrees_with_a_source_build(intel, family):
    spirv_val = require(shutil.which("spirv-val"), "spirv-val")
    entries = [
        corpus.Entry(batch.name, batch.text, [], []) for batch in sampled_batches(family)
    ]
    folder = support.prebuilt_programs(f"spirv-{family}", lambda: entries, "spirv")
    index = Index(folder / "_clkernels")
    for program in index.programs():
        (artifact,) = program.artifacts
        subprocess.run([spirv_val, "-"], input=index.read_code(artifact), check=True)
    differences = support.in_fresh_process(
        differences_on_this_driver, family, folder, CLKERNELS_FORMATS="spirv"
    )
    assert not differences, "\n".join(differences)
