"""Tests the compiler for AMD's GPUs, without AMD's runtime."""

import hashlib
import re
import sys
import zipfile

import pytest

from setuptools_clkernels.compilers.amd import compiler
from setuptools_clkernels.compilers.clang.meaning import DriverChoices
from setuptools_clkernels.compilers.errors import UnsupportedError
from tests.runtimes import launch
from tests.support import ROOT, require, require_compiler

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


def test_the_companion_wheel_is_all_that_the_target_needs(work, monkeypatch):
    script = sys.executable, ROOT / "scripts/build_rocm_wheel.py"
    work.write({"other.deb": "not it"})
    assert "its SHA-256 differs" in work.run(*script, "--package", "other.deb", status=1)
    # Use the release that the test runtimes have, since Debian removes old package files.
    require(launch.is_ready(), "the vendors' runtimes: run `make test-runtimes` on Debian")
    package = next(launch.FOLDER.glob("sid.debs/rocm-device-libs-*.deb"))
    sha256 = hashlib.sha256(package.read_bytes()).hexdigest()
    script += ("--package", package, "--sha256", sha256)
    wheel = work / work.run(*script).splitlines()[-1]
    with zipfile.ZipFile(wheel) as archive:
        (notice,) = (name for name in archive.namelist() if name.endswith("copyright"))
        assert b"NCSA" in archive.read(notice)
    work.run(sys.executable, "-m", "pip", "install", "--target", "site", wheel)
    monkeypatch.delenv("CLKERNELS_ROCM_DEVICE_LIBS", raising=False)
    source = "kernel void k(global atomic_int *p) {"
    source += "atomic_fetch_add(p, work_group_reduce_add(1)); }"
    work.declare("", "options = ['-cl-std=CL2.0']", source)
    work.build("amd:gfx11-generic", PYTHONPATH=work / "site", CLKERNELS_STRICT=1)
    assert work.targets() == ["amd:gfx11-generic"]
