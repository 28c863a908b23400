"""The loader outlives the pyopencl that it was written against."""

import re
import shutil
import sys
from pathlib import Path

import pyopencl
import pytest

from tests.support import ALL_FORMATS, ROOT, Workspace, needs_the_drivers_world, script

CODE = script("runtime/every_interface")
ON_EACH_DRIVER = pytest.mark.parametrize(
    ("driver", "target", "best"), [("pocl", "host", "native"), ("intel", "spirv", "spirv")]
)


@pytest.fixture(autouse=True)
def _all_formats(monkeypatch):
    """Intel's CPU driver gets SPIR-V only on request."""
    monkeypatch.setenv("CLKERNELS_FORMATS", ALL_FORMATS)


@ON_EACH_DRIVER
@pytest.mark.parametrize(
    "name",
    [
        "_process_build_options",
        "_prg",
        "_source",
        "_context",
        "_build_duration_info",
        "_build",
    ],
)
def test_a_private_name_is_renamed(work, use_driver, name, driver, target, best):
    use_driver(driver)
    work.declare().install(target)
    original = Path(pyopencl.__file__).parent
    copy = shutil.copytree(
        original, work / "site/pyopencl", ignore=shutil.ignore_patterns("*.pyc")
    )
    for libraries in original.parent.glob("pyopencl.libs"):
        shutil.copytree(libraries, work / "site" / libraries.name)
    renamed = 0
    for file in copy.glob("*.py"):
        text, count = re.subn(rf"(?<=[. ]){name}\b", f"{name}_2", file.read_text("utf-8"))
        file.write_text(text, "utf-8")
        renamed += count
    assert renamed
    if name == "_build":  # a method of the extension module
        with (copy / "__init__.py").open("a") as file:
            file.write(
                "\n_cl._Program._build_2 = _cl._Program._build\ndel _cl._Program._build\n"
            )
    formats = {"PYTHONPATH": work / "site", "PYOPENCL_NO_CACHE": 1}
    results, reasons, missed = work.python(CODE, **formats)
    is_needed = name == "_process_build_options"
    assert (results, missed) == ([["source" if is_needed else best, 7]] * 4, 8)
    assert ("did not tell the options" in reasons) == is_needed


@pytest.fixture(scope="module")
def oldest(tmp_path_factory):
    (version,) = re.findall(r'"pyopencl>=(.*)"', (ROOT / "pyproject.toml").read_text())
    if sys.version_info >= (3, 14):
        pytest.skip(f"pyopencl {version} has no wheel for this Python")
    work = Workspace(tmp_path_factory.mktemp("oldest"))
    pip = sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:"
    work.run(*pip, "--target", work.root, f"pyopencl=={version}")
    return work.root, version


@ON_EACH_DRIVER
@needs_the_drivers_world
def test_the_oldest_supported_release(work, use_driver, oldest, driver, target, best):
    use_driver(driver)
    folder, version = oldest
    work.declare().install(target, PYTHONPATH=folder)
    code = f"assert cl.VERSION_TEXT == {version!r}\n{CODE}"
    results, _, missed = work.python(code, PYTHONPATH=folder, PYOPENCL_NO_CACHE=1)
    assert (results, missed) == ([[best, 7]] * 4, 8)
