"""Making a pack harms no other wheel or package."""

import sys

import pytest

from setuptools_clkernels.build.store import zipped

pytestmark = pytest.mark.usefixtures("cpu")
BUILD = (
    "import pyopencl as cl\n"
    "cl.Program(cl.create_some_context(False), 'kernel void k() {}').build()"
)


def pack(work, name, job=BUILD, **options):
    command = sys.executable, "-c", job
    return work.cli("pack", "--name", name, "--into", "out", "--", *command, **options)


def test_only_our_own_earlier_wheels_are_deleted(work):
    foreign = "out/solver-0+untagged.3.gabc123-py3-none-any.whl"
    work.write({foreign: zipped({"solver/__init__.py": b""})})
    pack(work, "solver")
    (first,) = set(work.root.glob("out/*.whl")) - {work / foreign}
    pack(work, "solver", BUILD.replace("void k", "void other"))
    wheels = set(work.root.glob("out/*.whl"))
    assert len(wheels) == 2
    assert work / foreign in wheels
    assert first not in wheels


@pytest.mark.parametrize("way", ["a path", "a finder"])
def test_the_name_of_a_package_that_the_job_imports_is_refused(work, way):
    """An editable install is one of these two, and leaves no folder in site-packages."""
    work.write({"src/labtools/__init__.py": ""})
    setup = "import sys; sys.path.append('src')"
    if way == "a finder":
        setup = (
            "import sys, types, importlib.machinery as m\n"
            "find = lambda name, *_: m.PathFinder.find_spec(name, ['src'])\n"
            "sys.meta_path.append(types.SimpleNamespace(find_spec=find))"
        )
    output = pack(work, "labtools", f"{setup}\nimport labtools\n{BUILD}", status=1)
    assert "labtools" in output
    assert not list(work.root.glob("out/*.whl"))
