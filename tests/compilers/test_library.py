"""Our built-in functions, as far as they can be checked without a GPU."""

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
    """All the thousands of overloads take minutes, so a quick run takes one in five."""
    name = f"{case.function} {case.result} {case.arguments}".encode()
    return "CLKERNELS_TEST_EXHAUSTIVE" in os.environ or zlib.crc32(name) % 5 == 0


def ptx_of(work):
    index = work.index()
    return {
        name: index.read(artifact.digest).decode()
        for record in index.programs()
        for name, artifact in product(record.names, record.artifacts)
    }


def test_overloads_resolve_and_assemble_for_nvidia(work):
    require_compiler("nvidia")
    quick = [
        "-cl-nv-opt-level=0",
        "-cl-nv-maxrregcount=255",
    ]  # the GPU tests run them in full
    entries = [
        corpus.Entry(b.name, b.text, quick, []) for b in harness.batches(keep=is_sampled)
    ]
    entries += programs.language_programs()
    corpus.write_project(work.root, entries)
    work.build("nvidia:ptx", CLKERNELS_STRICT=1)
    found = ptx_of(work)
    assert found.keys() == {entry.name for entry in entries}
    # A vector that goes through local memory is right, and many times slower.
    for name in found:
        if name.startswith(
            ("shuffle", "image", "convert", "integer", "relational", "common")
        ):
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
def test_what_nvidia_lacks_is_named_in_a_warning(work, body, expected):
    require_compiler("nvidia")
    work.declare(
        "",
        "options = ['-cl-std=CL2.0']",
        f"kernel void k(global int *out) {{ {body} }}",
    )
    assert expected in work.build("nvidia")
    assert work.targets() == []


def on_any_driver(case):
    return not case.only_nvidia


def renamed_library(family):
    """portable.cl under other names, over the driver's own forms of what libdevice has."""
    text = "".join((LIBRARY / name).read_text() for name in ("overloads.h", "portable.cl"))
    # The driver takes long over these, and no other family needs them.
    left_out = {"convert", "shuffle", "vector_storage"} - {family}
    for large in left_out:
        text = re.sub(rf'#include "portable/{large}.*', "", text)
    text = text.replace("#define BUILTIN ", "#define BUILTIN static ")
    text = re.sub(r'#include "(.*)"', lambda found: (LIBRARY / found[1]).read_text(), text)
    text = text.replace("extern __constant int __clkernels_relaxed_math;", "")
    shims = [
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
    names = {
        "ll": "long",
        "ull": "ulong",
        **{t: t for t in ("int", "uint", "float", "double")},
    }
    modes = {"rn": "rte", "rz": "rtz", "ru": "rtp", "rd": "rtn"}
    for (a, source), (b, to), mode in product(names.items(), names.items(), modes):
        function = f"convert_{to}{'' if to in catalogue.REALS else '_sat'}_{modes[mode]}"
        shims.append(
            f"static {to} __nv_{a}2{b}_{mode}({source} x) {{ return {function}(x); }}"
        )
    present = (own for own in catalogue.PORTABLE if own.__name__ not in left_out)
    functions = {case.function for own in present for case in own()}
    # A renamed function still reaches the compiler built-in of its old name.
    shims += [
        f"#define __builtin_our_{f}{s} __builtin_{f}{s}"
        for f in functions
        for s in ("", "f")
    ]
    shims += [f"#undef {name}\n#define {name} our_{name}" for name in sorted(functions)]
    return "\n".join([*shims, text])


def differences_on_this_driver(family, folder):
    """Ours is the SPIR-V in `folder` if given, else portable.cl compiled by the driver."""
    warnings.simplefilter("ignore")
    context = cl.create_some_context(interactive=False)
    queue, lines = cl.CommandQueue(context), []
    library = None if folder else renamed_library(family)

    def excuse(case, arguments, found):
        is_right = follows_the_specification(case, arguments, found)
        return is_right | (bool(library) and nvidia_departs(case, arguments))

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
    """Conversions are thousands: every scalar form, and the odd width."""

    def keep(case):
        if not is_sampled(case):
            return False
        if "storage" in family or "pointers" in family:
            return True
        return on_any_driver(case) and (
            family != "convert" or harness.split(case.result)[1] in (1, 3)
        )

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
    for record in index.programs():
        (artifact,) = record.artifacts
        subprocess.run([spirv_val, "-"], input=index.read(artifact.digest), check=True)
    differences = support.in_fresh_process(
        differences_on_this_driver, family, folder, CLKERNELS_FORMATS="spirv"
    )
    assert not differences, "\n".join(differences)
