"""PoCL's binaries hold code for the launches, and for nothing else."""

import json
import re
import sys
from dataclasses import replace

import pytest

from setuptools_clkernels.compilers.errors import ToolError
from setuptools_clkernels.compilers.host import compiler as host
from setuptools_clkernels.compilers.toolbox import Toolbox
from setuptools_clkernels.runtime.pocl_binary import Binary, UnknownFormatError
from setuptools_clkernels.runtime.store import Launch
from tests.support import needs_the_drivers_world, program_of, script

pytestmark = needs_the_drivers_world

RECORDED = [
    *("mirror 64 8 0", "mirror 64 16 0", "mirror 64 8 3", "mirror 65536 8 0"),
    *("wave 96 0 0", "fixed 8 4 0"),
]
NOT_RECORDED = ["spare 64 8 0", "mirror 64 32 0", "wave 64 16 5"]
SMALL = "4-1-1-goffs0-smallgrid"


@pytest.fixture(params=["system-pocl", "pypi-pocl"])
def each_pocl(use_driver, request):
    use_driver(request.param)


@pytest.fixture
def make(pocl):
    """Compiles programs in one worker. Each named kernel gets a launch of four items."""

    def make_binary(text, *kernels, **changes):
        launches = frozenset(Launch(name, (4,), (4,)) for name in kernels)
        program = replace(program_of(text), launches=launches, **changes)
        return compiler.compile(program, next(iter(compiler.devices))).code

    with Toolbox() as toolbox:
        compiler = host.Host(toolbox)
        yield make_binary


def files_of(binary):
    kernels = Binary.parse(binary).kernels
    return {path: code for kernel in kernels for path, code in kernel.files.items()}


def launch(work, launches, start="", **variables):
    """The results, and the kernels that PoCL compiled, from an empty cache."""
    cache = work / f"cache-{len(list(work.root.glob('cache-*')))}"
    code = start + script("runtime/launch_shapes")
    output = work.run(
        *(sys.executable, "-c", code, *launches),
        POCL_CACHE_DIR=cache,
        POCL_DEBUG="general",
        CLKERNELS_REPORT=1,
        **variables,
    )
    assert ("1 of 1 programs prebuilt" in output) == bool(start)
    results = json.loads(output.rpartition("ANSWER ")[2].splitlines()[0])
    return results, re.findall(r"Built a \w* ?WG function: .*/(\w+)\.so", output)


def pack(work, launches, **variables):
    """Make and unpack the pack `pkg`, and return its only binary."""
    job = sys.executable, "-c", script("runtime/launch_shapes"), *launches
    work.cli("pack", "--name=pkg", "--into=.", "--", *job, **variables)
    work.run(sys.executable, "-m", "zipfile", "-e", *work.root.glob("*.whl"), ".")
    (program,) = work.index().programs()
    return work.index().read_code(program.artifacts[0])


def test_only_launches_are_prebuilt_and_all_results_equal_a_source_builds(work, each_pocl):
    binary = pack(work, RECORDED)
    assert len(files_of(binary)) == len(RECORDED)
    assert b"clkernels_placeholder" not in binary

    expected, _ = launch(work, RECORDED + NOT_RECORDED)
    results, compiled = launch(work, RECORDED + NOT_RECORDED, "import pkg\n")
    assert results == expected
    assert compiled == ["spare", "mirror", "wave"]


@pytest.mark.parametrize("flags", ["", "-cl-opt-disable -cl-denorms-are-zero"])
def test_the_code_is_what_a_source_build_compiles_at_its_launch(work, pocl, flags):
    launches = ["mirror 64 8 0", "wave 96 0 0", "fixed 8 4 0"]
    files = files_of(pack(work, launches, FLAGS=flags))
    launch(work, launches, FLAGS=flags)
    (bitcode,) = work.root.glob("cache-0/*/*/program.bc")
    assert len(files) == len(launches)
    for path, code in files.items():
        assert code == (bitcode.parent / path.lstrip("/")).read_bytes(), path


def test_generic_code_is_real_and_is_prebuilt_if_launches_use_it(work, pocl):
    generic = {"POCL_WORK_GROUP_SPECIALIZATION": 0}
    binary = pack(work, ["mirror 64 8 0"], **generic)
    assert list(files_of(binary)) == ["/mirror/0-0-0/mirror.so"]
    assert b"clkernels_placeholder" not in binary

    launches = ["mirror 64 16 0", "spare 64 8 0"]
    expected, _ = launch(work, launches, **generic)
    assert launch(work, launches, "import pkg\n", **generic) == (expected, ["spare"])


def test_no_placeholder_stays_however_many_kernels_there_are(make):
    """PoCL keeps only 128 libraries open. It also renames a kernel like a built-in function."""
    names = [f"k{number}" for number in range(150)] + ["step", "long" * 30]
    binary = make("".join(f"kernel void {name}() {{}}" for name in names), "k7")
    assert len(Binary.parse(binary).kernels) == len(names)
    assert list(files_of(binary)) == [f"/k7/{SMALL}/k7.so"]
    assert b"clkernels_placeholder" not in binary


def test_a_workers_earlier_programs_do_not_change_the_code(make):
    text = """
        typedef struct item { %s value; } item;
        kernel void a(global item *x) { x->value = sin((float)x->value); }
        kernel void b(global item *x) { x->value = 2; }
    """
    first = files_of(make(text % "float", "a"))
    other = files_of(make(text % "long", "a", "b"))
    assert not set(first.values()) & set(other.values())
    assert files_of(make(text % "float")) == {}
    assert files_of(make(text % "float", "a")) == first


def test_a_kernel_that_never_compiles_matters_only_if_launched_and_is_then_named(
    make, monkeypatch
):
    monkeypatch.setattr(host, "_SPARE_SECONDS", 3)
    slow = r'__asm__ volatile(".rept 30000\n.rept 30000\n.set x, 1\n.endr\n.endr");'
    text = f"kernel void quick() {{}} kernel void slow() {{ {slow} }}"
    assert list(files_of(make(text, "quick"))) == [f"/quick/{SMALL}/quick.so"]
    with pytest.raises(
        ToolError, match="after 5 s while compiling the kernel slow; the job"
    ):
        make(text, "quick", "slow", recorded_seconds=0.1)
    assert len(files_of(make(text, "quick", recorded_seconds=10))) == 1


def test_a_pack_leaves_out_what_takes_far_longer_than_in_the_job(work, pocl):
    impatient = (
        "import runpy, setuptools_clkernels.compilers.host.compiler as host;"
        "host._SPARE_SECONDS = host._MOST_SLOWDOWN = 0;"
        "runpy.run_module('setuptools_clkernels', run_name='__main__')"
    )
    job = sys.executable, "-c", script("runtime/launch_shapes"), "wave 8 4 0"
    command = "pack", "--name=pkg", "--into=.", "--", *job
    output = work.run(
        sys.executable,
        "-c",
        impatient,
        *command,
        status=1,
        CLKERNELS_CACHE_DIR=work / "cache",
    )
    assert "the driver timed out after 0 s; the job compiled this program in" in output


def test_a_binary_is_written_as_it_was_read_and_other_data_is_refused(make):
    binary = make("kernel void a(int x) {} kernel void b() {}", "b")
    parsed = Binary.parse(binary)
    assert [kernel.name for kernel in parsed.kernels] == ["a", "b"]
    assert parsed.to_bytes() == binary
    later_version = binary[:16] + b"\x63" + binary[17:]
    for data in (b"", b"\x7fELF" * 20, binary[:-1], binary + b"\0", later_version):
        with pytest.raises(UnknownFormatError):
            Binary.parse(data)
