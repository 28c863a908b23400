"""The real pinned packages give a build its compilers for AMD and Intel."""

import platform
import shutil
import sys

import pytest

from setuptools_clkernels.toolchain import mirrors
from setuptools_clkernels.toolchain.installing import UnavailableError, folder_of
from setuptools_clkernels.toolchain.pins import pinned_tool
from tests.runtimes import launch
from tests.support import ROOT, require

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="Debian's ocloc runs on Linux x86-64",
)
KEPT = ROOT / ".env" / "pinned"  # so that only the first run downloads


@pytest.fixture
def pinned(work, monkeypatch):
    """A cache with the pinned tools, and no installed tool in sight."""
    monkeypatch.delenv(mirrors.MIRROR_VARIABLE)
    monkeypatch.delenv("CLKERNELS_ROCM_DEVICE_LIBS", raising=False)
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(KEPT))
    try:
        for name in ("rocm-device-libs", "ocloc", "ocloc-legacy"):
            folder_of(pinned_tool(name))
    except UnavailableError as error:
        # Mirrors drop old packages, and not every network reaches the snapshot archive.
        pytest.skip(f"needs the pinned packages: {error}")
    # A space and a colon, since a library path cannot hold the latter.
    cache = work.root.parent / "a: cache"
    cache.mkdir()
    (cache / "tools-1").symlink_to(KEPT / "tools-1")
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(cache))


def test_their_code_loads_natively_in_each_runtime(work, pinned):
    require(launch.is_ready(), "the vendors' runtimes: run `make test-runtimes` on Debian")
    devices = {"amd": "gfx1201", "intel": "bmg-g21", "legacy-intel": "kbl"}
    targets = ["amd:gfx1201", "intel:bmg-g21", "intel:kbl"]
    work.declare().build(",".join(targets), CLKERNELS_STRICT=1, PATH="")
    for (runtime, device), target in zip(devices.items(), targets, strict=True):
        code = "answer(origin(load_kernel('fill'))[:2])"
        assert work.python(code, prefix=launch.prefix(runtime, device)) == [
            "native",
            target,
        ]


def test_a_build_that_names_no_target_fetches_nothing(work, tmp_path, monkeypatch):
    monkeypatch.delenv("CLKERNELS_ROCM_DEVICE_LIBS", raising=False)
    work.declare("", "defines = { VALUE = 7 }\ntargets = ['spirv', 'amd:gfx1100', 'intel']")
    variables = {
        mirrors.MIRROR_VARIABLE: tmp_path,
        "CLKERNELS_CACHE_DIR": tmp_path / "cache",
    }
    assert "fetching" not in work.build(PATH="", **variables)
    assert not (tmp_path / "cache/tools-1").exists()


def test_without_the_packages_an_installed_tool_serves_or_the_build_warns(work, tmp_path):
    installed = require(shutil.which("ocloc"), "an installed ocloc")
    # The tools cannot be put there, which fails before any request is made.
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/tools-1").touch()
    variables = {
        mirrors.MIRROR_VARIABLE: tmp_path,
        "CLKERNELS_CACHE_DIR": tmp_path / "cache",
    }
    work.declare()
    assert f"so {installed} is used" in work.build("intel:tgllp", **variables)
    assert work.targets() == ["intel:tgllp"]
    output = work.build("spirv,intel", PATH="", **variables)
    assert output.count("are not built: ocloc is not on PATH, and it cannot be") == 1
    work.build("spirv,intel", PATH="", status=1, CLKERNELS_STRICT=1, **variables)
