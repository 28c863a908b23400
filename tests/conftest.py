import os
import sys
from functools import cache

import pytest

from tests import drivers
from tests.support import (
    ALL_FORMATS,
    ROOT,
    Workspace,
    program_of,
    require,
    require_compiler,
)


def pytest_sessionfinish(session):
    """So that a run in which nearly everything skips does not pass."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    least = int(os.environ.get("CLKERNELS_TEST_AT_LEAST", 0))
    if (
        reporter
        and not hasattr(session.config, "workerinput")
        and len(reporter.stats.get("passed", ())) < least
    ):
        reporter.write_line(f"\nfewer than {least} tests passed")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


# The tests in these folders start many commands, so they take the quickest driver.
SLOW_FOLDERS = ("adding", "build", "hooks", "recorder")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that get another driver on a machine without PoCL."""
    for item in items:
        if "cpu" in item.fixturenames and item.path.parent.name not in SLOW_FOLDERS:
            item.add_marker("any_driver")


@pytest.fixture(scope="session", autouse=True)
def _own_caches(tmp_path_factory):
    """No test touches the user's caches or settings. All share one build cache."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TARGETS", "STRICT", "FORMATS", "BUNDLES", "REPORT"):
            patch.delenv(f"CLKERNELS_{name}", raising=False)
        for name in ("PYOPENCL_CTX", "PYOPENCL_BUILD_OPTIONS", "CIBUILDWHEEL"):
            patch.delenv(name, raising=False)
        patch.setattr(Workspace, "build_cache", shared / "clkernels-cache")
        patch.setenv("CLKERNELS_CACHE_DIR", str(Workspace.build_cache))
        patch.setenv("XDG_CACHE_HOME", str(base / "cache"))
        # Only the tests of the pinned tools download anything.
        patch.setenv("CLKERNELS_DEBIAN_MIRROR", "none")
        patch.setenv("PYTHONUTF8", "1")
        patch.setenv("PYTHONUNBUFFERED", "1")  # so that both streams come in their order
        # Intel's CPU driver logs every build, and tests compare what a command prints.
        patch.setenv("PYTHONWARNINGS", "ignore:Non-empty compiler output")
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # or they spin as NumPy is imported
        patch.setenv("POCL_KERNELLIB_NAME", "sse2")  # or `host` builds for each kind of CPU
        yield


@pytest.fixture
def work(tmp_path):
    """A project folder whose name has a space and a non-ASCII letter."""
    return Workspace(tmp_path / "my pröject")


@pytest.fixture(scope="session")
def compiled():
    """Compiles a text or a program for one target in this process, or raises why it cannot."""
    from setuptools_clkernels.compilers import COMPILERS
    from setuptools_clkernels.compilers.toolbox import Toolbox
    from setuptools_clkernels.config import Project, Settings
    from setuptools_clkernels.config.targets import Target

    @cache
    def compiler(vendor):
        require_compiler(vendor)
        return COMPILERS[vendor](toolbox)

    def compile_text(text, target, options=""):
        program = program_of(text, options) if isinstance(text, str) else text
        return compiler(Target(target).vendor).compile(program, Target(target))

    with Toolbox(Project(ROOT, Settings())) as toolbox:
        yield compile_text


@pytest.fixture
def use_driver(monkeypatch):
    """Makes one real driver the only one that child processes see."""

    def use(name):
        variables = drivers.environment(name)
        # It is older than many CPUs. Debian's PoCL must work, or its tests would all skip.
        if name == "pypi-pocl" and sys.platform == "linux" and drivers.fails_here(name):
            pytest.skip(f"the driver {name} cannot compile for this CPU")
        require(variables, f"the driver {name}: run `python -m tests.drivers` on Linux")
        for key, value in variables.items():
            monkeypatch.setenv(key, value)

    return use


@pytest.fixture
def cpu(use_driver, request):
    """Any driver that works."""
    is_slow = request.path.parent.name in SLOW_FOLDERS
    use_driver("quickest" if is_slow else "cpu")


@pytest.fixture
def pocl(use_driver):
    use_driver("pocl")


@pytest.fixture
def intel(use_driver):
    use_driver("intel")


@pytest.fixture
def spirv(intel, monkeypatch):
    """Intel's CPU driver, which takes SPIR-V but by default gets none."""
    monkeypatch.setenv("CLKERNELS_FORMATS", ALL_FORMATS)
