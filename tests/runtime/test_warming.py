"""`warm`, on real drivers."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import FILL, PRELUDE, needs_posix, needs_the_drivers_world, require

LOAD = "answer(outcome(load_kernel('fill')))"
WARM = sys.executable, "-m", "pkg._clkernels", "warm"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(tmp_path / "cache"))


def built(work, kernel="defines = { VALUE = 7 }", settings="", **more):
    """An installed package with nothing prebuilt."""
    work.declare(settings, kernel, **more).install("")
    return work


@pytest.mark.parametrize("driver", ["pocl", "intel"])
def test_what_was_warmed_loads_from_the_cache_and_is_not_built_twice(
    work, use_driver, driver
):
    use_driver(driver)
    out = built(work, "matrix = { VALUE = [7, 'oops'] }\nlate-defines = ['VALUE']")
    output = out.run(*WARM, "--jobs", 2, PYOPENCL_BUILD_OPTIONS="-DVALUE=9")
    assert "1 built, 0 already cached, 0 with native code, 1 failed" in output
    assert "fill will build from source:" in output
    code = f"""
        context = default_context()
        kernels = [load_kernel("fill"), Program(context, {FILL!r}).build("-DVALUE=7").fill]
        kernels.append(load_kernel("fill", defines={{"VALUE": 8}}))
        answer(list(map(outcome, kernels)), warm(context, jobs=1)[:3])
    """
    assert out.python(code) == [[["cache", 7], ["cache", 7], ["source", 8]], [0, 1, 0]]
    assert out.python(LOAD, CLKERNELS_FORMATS="native,source") == ["source", 7]


def test_it_builds_nothing_that_has_native_code_and_outranks_spirv(work, intel):
    work.declare().install("host")
    assert "0 built, 0 already cached, 1 with native code" in work.run(*WARM)
    work.install("spirv")
    assert "1 built" in work.run(*WARM)
    assert work.python("answer(origin(load_kernel('fill'))[:2])") == ["cache", "host"]


def test_a_pack_is_warmed_with_its_launch_shapes(work, pocl, tmp_path):
    script = f"{PRELUDE}assert value_of(cl.Program(cl.create_some_context(False), {FILL!r})"
    script += ".build('-DVALUE=7').fill) == 7"
    work.cli(
        "pack",
        "--name=pkg",
        "--into=.",
        "--targets=spirv",
        "--",
        sys.executable,
        "-c",
        script,
    )
    work.run(sys.executable, "-m", "zipfile", "-e", *work.root.glob("*.whl"), ".")
    assert "1 built" in work.run(*WARM)
    debugging = {"POCL_CACHE_DIR": tmp_path / "empty", "POCL_DEBUG": "llvm"}
    output = work.run(
        sys.executable, "-c", f"import pkg\n{script}", CLKERNELS_REPORT=1, **debugging
    )
    assert ("1 of 1 programs prebuilt" in output, "llvm_codegen" in output) == (True, False)


@needs_posix
def test_an_entry_serves_only_the_driver_system_and_architecture_that_made_it(
    work, pocl, use_driver
):
    def under(name, value):
        return out.python(f"import platform; platform.{name} = lambda: {value!r}; {LOAD}")[
            0
        ]

    out = built(work)
    out.run(*WARM)
    assert [under("node", "another"), under("release", "9.9")] == ["cache", "source"]
    assert "1 built" in out.run(*WARM, "--for-image")
    assert [under("release", "9.9"), under("machine", "arm64")] == ["cache", "source"]
    assert under("freedesktop_os_release", {"ID": "debian", "VERSION_ID": "99"}) == "source"
    use_driver("intel")
    assert out.python(LOAD) == ["source", 7]


def test_a_crash_of_the_driver_is_counted_and_a_damaged_entry_is_built_again(
    work, intel, tmp_path
):
    source = f"#if VALUE == 8\n#pragma clang __debug crash\n#endif\n{FILL}"
    out = built(work, "matrix = { VALUE = [7, 8] }", source=source)
    output = out.run(*WARM)
    assert "1 built, 0 already cached, 0 with native code, 1 failed" in output
    assert "the driver crashed" in output
    (entry,) = (tmp_path / "cache/code-2").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert "1 built" in out.run(*WARM)
    assert out.python(LOAD) == ["cache", 7]


def test_a_cache_that_cannot_be_used_is_an_error(work, cpu):
    out = built(work)
    output = out.run(*WARM, status=1, CLKERNELS_CACHE_DIR="pyproject.toml/cache")
    assert "cannot be written" in output
    assert "Traceback" not in output
    assert "PYOPENCL_NO_CACHE turns" in out.run(*WARM, status=1, PYOPENCL_NO_CACHE=1)
    assert "1 or more, not 0" in out.run(*WARM, "--jobs", 0, status=1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal and signals")
def test_it_shows_progress_and_goes_on_after_an_interruption(work, intel, tmp_path):
    out = built(work, f"matrix = {{ VALUE = {list(range(60))} }}").write({"tmp/.keep": ""})
    terminal, its_end = os.openpty()
    environment = {**os.environ, "TMPDIR": str(out / "tmp")}
    with subprocess.Popen(
        [*WARM, "--jobs=1"], cwd=out.root, stderr=its_end, env=environment
    ) as process:
        os.close(its_end)
        shown = b""
        while not re.search(rb"warming: [1-9]\d* of 60", shown):
            shown += os.read(terminal, 100)
        process.send_signal(signal.SIGTERM)
    os.close(terminal)
    assert (process.returncode, list(out.root.glob("tmp/clkernels-*"))) == (130, [])
    done = len(list((tmp_path / "cache/code-2").iterdir()))
    assert 0 < done < 60
    assert f"{60 - done} built, {done} already cached" in out.run(*WARM)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_an_images_user_can_read_what_root_warmed(work, cpu, tmp_path):
    built(work).run("sh", "-c", 'umask 022 && exec "$@"', "sh", *WARM, "--for-image")
    paths = [
        tmp_path / "cache",
        *(tmp_path / "cache").glob("code-2/**/*"),
        tmp_path / "cache/code-2",
    ]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o755, 0o644, 0o755]


@pytest.mark.parametrize("driver", ["pocl", "intel"])
@needs_the_drivers_world
def test_the_variables_that_find_the_driver_may_be_relative(work, use_driver, driver):
    use_driver(driver)
    built(work)
    shutil.copytree(os.environ["OCL_ICD_VENDORS"], work / "vendors")
    before = sorted(work.root.iterdir())
    assert "1 built" in work.run(*WARM, OCL_ICD_VENDORS="vendors/")
    assert "cache (host)" in work.cli("doctor", "pkg", OCL_ICD_VENDORS="vendors/")
    assert sorted(work.root.iterdir()) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            "sys.executable = '/opt/blender/blender'",
            "'blender', which is frozen or embeds Python",
        ),
        (
            "os.environ['OCL_ICD_VENDORS'] = 'gone/'",
            "a new process does not find the device",
        ),
    ],
)
@needs_the_drivers_world
def test_a_process_whose_children_cannot_build_is_told_why(work, cpu, change, cause):
    assert cause in built(work).python(f"""
        context = default_context()
        {change}
        try:
            warm(context)
        except ClKernelsError as error:
            answer(str(error))
    """)


@pytest.mark.parametrize("folder", ["TMPDIR", "CLKERNELS_CACHE_DIR"])
def test_a_full_disk_is_an_error(work, pocl, folder):
    require(shutil.which("unshare"), "Linux's unshare, for a small disk")
    small = work / "small"
    small.mkdir()
    fill = 'mount -t tmpfs -o size=12k small "$0" && exec "$@"'
    command = "unshare", "--mount", "--map-root-user", "sh", "-c", fill, small, *WARM
    output = built(work).run(*command, status=1, **{folder: small})
    assert "no space" in output.lower()
    assert "Traceback" not in output
