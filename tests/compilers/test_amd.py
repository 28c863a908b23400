"""Tests the compiler for AMD's GPUs, without AMD's runtime."""

import re
import shutil

import pytest

from setuptools_clkernels.compilers.amd import compiler
from setuptools_clkernels.compilers.clang.meaning import DriverChoices
from setuptools_clkernels.compilers.errors import UnsupportedError
from tests.support import require_compiler

OPERATIONS = ("add", "sub", "inc", "dec", "min", "max", "and", "or", "xor", "xchg")


def atomic_kernels():
    """Return source with one kernel for each atomic operation on int and on long."""
    source = ""
    for prefix, c_type in (("atomic", "int"), ("atom", "long")):
        for name in OPERATIONS:
            operand = "" if name in ("inc", "dec") else ", v[i]"
            source += (
                f"kernel void {name}_{c_type}(global {c_type} *p, global {c_type} *v) {{"
                " size_t i = get_global_id(0);"
                f" v[i] = {prefix}_{name}(p + v[i]{operand}); }}\n"
            )
    return source


def test_each_global_atomic_is_one_instruction(work):
    zig = require_compiler("amd").clang.zig
    work.declare(source=atomic_kernels())
    work.cli("build", "--into", "pkg", "--targets", "amd:gfx1100", "--keep", "kept")
    (module,) = work.root.glob("kept/*/amd-gfx1100/5-prepared.ll")
    target = "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-O3"
    assembly = work.run(zig, "clang", *target, "-S", module, "-o", "-")
    # Not 20, because inc and dec use the instruction for add.
    assert len(set(re.findall(r"global_atomic_\w+", assembly))) == 16
    assert "cmpswap" not in assembly


def test_only_atomics_in_the_known_form_are_marked():
    line = "  %3 = atomicrmw add ptr addrspace(1) %0, i32 1 "
    line += 'syncscope("agent-one-as") monotonic, align 4'
    assert compiler._prepare(DriverChoices(), line).startswith(
        f"{line}, !amdgpu.no.fine.grained.memory"
    )
    for other in (
        line.replace("agent-one-as", "system"),
        f"{line}, !amdgpu.no.remote.memory !1",
    ):
        assert compiler._prepare(DriverChoices(), other) == other


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('printf("%s", "abcd");', "it gives printf a string"),
        (
            "local int x[100000]; x[*out] = 1; barrier(CLK_LOCAL_MEM_FENCE); *out = x[out[1]];",
            "^k needs 400000 bytes of local memory, and 65536 is the limit$",
        ),
    ],
)
def test_an_unsupported_program_gives_no_artifact(compiled, body, message):
    with pytest.raises(UnsupportedError, match=message):
        compiled(f"kernel void k(global int *out) {{ {body} }}", "amd:gfx1100")
    without_string = 'kernel void k() { printf("100%%s %d", 1); }'
    assert compiled(without_string, "amd:gfx1100").kernels == ["k"]


@pytest.mark.parametrize("fault", ["a missing file", "bitcode of a newer LLVM"])
def test_libraries_that_our_clang_cannot_use_are_refused_once(work, fault):
    libraries = shutil.copytree(require_compiler("amd").libraries, work / "rocm")
    if fault == "a missing file":  # current releases of ROCm have dropped these
        for file in libraries.glob("oclc_correctly_rounded_sqrt_*.bc"):
            file.unlink()
    else:
        work.write({"rocm/ocml.bc": b"BC\xc0\xde" + bytes(range(200))})
    output = work.declare().build("amd,spirv", CLKERNELS_ROCM_DEVICE_LIBS=libraries)
    assert "amd is not built: our clang cannot use the libraries in" in output
    assert output.count("warning") == 1
    assert work.targets() == ["spirv"]
