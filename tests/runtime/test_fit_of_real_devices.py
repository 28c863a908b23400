"""What a wheel with every default target offers the devices of real users."""

import pytest
import tomlkit

from setuptools_clkernels.runtime.device import Device
from setuptools_clkernels.runtime.store import Artifact, Requirements
from tests.runtimes import launch
from tests.runtimes.test_gpus import LEGACY_INTEL, cli
from tests.support import ROOT, Workspace, needs_posix, require, select

TABLE = tomlkit.parse((ROOT / "tests/real_devices.toml").read_text("utf-8")).unwrap()


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    require(launch.is_ready(), "a current ocloc: run `make test-runtimes` on Debian")
    work = Workspace(tmp_path_factory.mktemp("all")).write({"pkg/__init__.py": ""})
    # Each of Intel's two releases of ocloc knows only its own GPUs.
    legacy = ",".join(f"intel:{name}" for name in LEGACY_INTEL)
    work.declare("targets = ['all']\nbundles = ['legacy.zip']\nstrict = true")
    cli(work, "legacy-intel", "", "build", "--targets", legacy, "--bundle", "legacy.zip")
    cli(work, "intel", "", "build", "--into", "pkg")
    (stored,) = work.index().programs()
    return [*stored.artifacts, Artifact("host", "native", "", 0, (), Requirements())]


@needs_posix
def test_each_real_device_gets_the_best_code_that_its_driver_can_take(artifacts):
    found = {}
    for label, row in TABLE.items():
        unreported = {"version": "", "driver_version": ""}
        features = frozenset({"__ENDIAN_LITTLE__"})
        device = Device(**unreported | row["device"], is_gpu=True, features=features)
        choice = select(artifacts, device)
        fitting, rejected = choice.fitting, choice.rejected
        is_native = bool(fitting) and fitting[0].format == "native"
        is_explained = any(row.get("why", "\0") in reason for _, reason in rejected)
        found[label] = fitting[0].target if fitting else "source", is_native or is_explained
    assert found == {label: (row["gets"], True) for label, row in TABLE.items()}
    assert len(found) == 38
