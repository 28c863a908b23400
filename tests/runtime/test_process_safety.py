"""Whatever happens to our files, the home folder or the import system, a build works."""

import os
import shutil
import sys

import pytest

from tests.support import FILL, Workspace, everything_in, needs_posix, script

LOAD = "answer(outcome(load_kernel('fill')))"
BUILD = f"cl.Program(cl.create_some_context(False), {FILL!r}).build('-DVALUE=7')"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(tmp_path / "cache"))


def kept(work):
    return sorted(work.root.parent.glob("cache/code-2/*"))


@pytest.mark.parametrize("target", ["host", "spirv", ""])
@pytest.mark.parametrize("has_read_the_index", [False, True])
def test_an_upgrade_under_a_process_leaves_nothing_of_either_version_behind(
    work, spirv, target, has_read_the_index
):
    for version, value in (("new", 8), ("old", 7)):
        work.declare("kernels.first = 'first.cl'", "", FILL.replace("VALUE", str(value)))
        work.write({"first.cl": "kernel void first() {}"}).install(target)
        shutil.copytree(work / "pkg", work / version)
    running = work.python(
        script("runtime/upgrade_under_a_process"), LOAD_FIRST=has_read_the_index
    )
    assert "restart this process" in running if has_read_the_index else running == 8
    assert work.python(LOAD)[1] == 8
    shutil.rmtree(work / "pkg")
    shutil.copytree(work / "old", work / "pkg")
    assert [work.python(LOAD)[1] for _ in range(2)] == [7, 7]


def test_a_load_of_native_code_and_a_miss_write_nothing(work, intel):
    work.declare().install("host")
    code = f"""
        patch_pyopencl()
        other = cl.Program(default_context(), "kernel void secret() {{}}").build(cache_dir=False)
        answer([origin(built).format for built in (load_kernel("fill"), {BUILD}, other)])
    """
    assert work.python(code) == ["native", "native", "source"]
    assert not (work.root.parent / "cache").exists()
    assert b"secret" not in everything_in(work.root.parent / "cache")


def test_a_build_that_asks_for_no_cache_keeps_nothing_of_spirv(work, spirv):
    work.declare().install("spirv")
    code = "patch_pyopencl(); answer(origin({}).format)"
    assert work.python(code.format(BUILD.replace("7')", "7', cache_dir=False)"))) == "spirv"
    assert not kept(work)
    assert work.python(code.format(BUILD)) == "spirv"
    assert len(kept(work)) == 1


def test_the_report_tells_of_the_usual_path(work, spirv):
    work.declare().install("spirv")
    formats = [work.python(LOAD, CLKERNELS_REPORT=report)[0] for report in (1, 1, 0)]
    assert formats == ["spirv", "cache", "cache"]


@pytest.mark.parametrize("driver", ["pocl", "intel"])
def test_arguments_can_be_asked_about_at_every_start(work, use_driver, driver):
    use_driver(driver)
    work.declare("", "defines = { VALUE = 7 }\noptions = ['-cl-kernel-arg-info']")
    work.install("host,spirv")
    code = "answer(load_kernel('fill').get_arg_info(0, cl.kernel_arg_info.NAME))"
    assert [work.python(code) for _ in range(2)] == ["out", "out"]


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    """A pack, as it is unpacked. Importing it switches it on."""
    from tests import drivers

    work = Workspace(tmp_path_factory.mktemp("pack"))
    job = sys.executable, "-c", f"import pyopencl as cl; {BUILD}"
    variables = drivers.environment("quickest") or pytest.skip("needs a CPU driver")
    work.cli("pack", "--name=ours", "--into=.", "--", *job, **variables)
    shutil.unpack_archive(next(work.root.glob("*.whl")), work.root, "zip")
    return work / "ours"


@pytest.mark.parametrize("moment", range(4))
@pytest.mark.parametrize("warnings", ["default", "error:::ours._clkernels.loading"])
def test_a_pack_may_be_uninstalled_at_any_moment(work, use_driver, pack, moment, warnings):
    use_driver("quickest")
    shutil.copytree(pack, work / "ours")
    steps = ["import pyopencl as cl", BUILD.replace("=7", "=1"), f"program = {BUILD}"]
    steps.insert(moment, "shutil.rmtree('ours')")
    tell = (
        "print(program.kernel_names, vars(program).get('_clkernels_origin', ['source'])[0])"
    )
    code = "\n".join(["import ours, shutil", *steps, tell])
    output = work.run(sys.executable, "-W", warnings, "-c", code)
    assert output.split()[-2:] == ["fill", "native" if moment == 3 else "source"]


def test_an_import_in_another_thread_misses_no_finder(work, cpu):
    work.declare().install("host")
    # That thread is held in one finder while pyopencl is imported, and needs the next.
    code = script("runtime/import_in_another_thread")
    assert work.run(sys.executable, "-c", code).split() == ["True"]


@pytest.mark.parametrize(
    "importer",
    [
        "a_hook_that_asks_every_finder",
        "a_finder_that_answers_first",
        "a_copy_of_the_spec",
        "a_thread_that_is_halfway",
    ],
)
def test_pyopencl_is_patched_whoever_else_takes_part_in_its_import(work, intel, importer):
    work.declare().install("host")
    code = script("runtime/other_importers")
    assert work.run(sys.executable, "-c", code, importer, FILL).split() == ["native"]


@pytest.mark.parametrize(
    "mishap",
    [
        pytest.param("os.mkdir('a'); os.chdir('a'); os.rmdir('../a')", marks=needs_posix),
        "os.environ['CLKERNELS_FORMATS'] = 'nativ'",
        "sys.meta_path.clear(); sys.path.clear()",
        "os.environ['CLKERNELS_CACHE_DIR'] = 'x' * 5000",
    ],
)
def test_a_patched_build_works_after_a_mishap(work, pocl, mishap):
    work.declare().install("host")
    code = f"""
        patch_pyopencl()
        value_of({BUILD}.fill)  # pyopencl has imported all that it needs
        {mishap}
        answer(value_of({BUILD}.fill), value_of({BUILD.replace("=7", "=8")}.fill))
    """
    assert work.python(code) == [7, 8]


def test_with_no_home_nothing_is_written_into_the_working_folder(work, spirv, monkeypatch):
    work.declare().install("spirv")
    for name in ("HOME", "XDG_CACHE_HOME", "CLKERNELS_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    before = sorted(os.listdir(work.root))  # noqa: PTH208
    code = """
        import pwd
        pwd.getpwuid = {}.__getitem__  # a user whom the container does not know
        answer([origin(load_program("fill", cl.create_some_context(False))).format for _ in "12"])
    """
    found = work.python(code, OPENCL_VENDOR_PATH="", PYOPENCL_CTX="0")
    assert found[0] == "spirv"
    assert sorted(os.listdir(work.root)) == before  # noqa: PTH208


def test_a_wheels_loader_holds_nothing_for_checkouts(work, cpu):
    work.declare().install("")
    files = {file.name for file in (work / "pkg/_clkernels").rglob("*.py")}
    assert "find.py" in files
    assert not files & {"checkout.py", "includes.py"}
