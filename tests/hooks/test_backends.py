"""Builds real wheels, sdists and editable installs with setuptools and hatchling."""

import re
import shutil
import sys
import sysconfig
import tarfile
import zipfile

import pytest

from tests.hooks.projects import (
    BACKENDS,
    LOAD,
    PATH_WITH_SCRIPTS,
    build,
    install,
    installed_outcome,
    names_in,
    project,
)
from tests.support import (
    ROOT,
    Workspace,
    needs_utf8_pth,
    require,
    require_compiler,
    require_module,
    script,
)

PLATFORM = re.sub(r"[-.]", "_", sysconfig.get_platform())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("layout", ["src", "."])
def test_a_wheel_built_from_the_sdist_loads_native_code(work, cpu, layout, backend):
    wheel = build(project(work, layout, backend, settings="targets = ['host']"))
    assert wheel.name == f"pkg-1-py3-none-{PLATFORM}.whl"
    assert all(name.startswith(("pkg/", "pkg-1.dist-info/")) for name in names_in(wheel))
    with tarfile.open(work / "dist/pkg-1.tar.gz") as sdist:
        assert {"pkg-1/cl/fill.cl", "pkg-1/cl/in/h.h"} <= set(sdist.getnames())
    assert installed_outcome(work, install(work, wheel)) == ["native", 7]


@pytest.mark.parametrize(
    ("backend", "layout", "mode"),
    [
        ("setuptools", "src", "lenient"),
        ("setuptools", "src", "strict"),
        ("setuptools", ".", "lenient"),
        ("setuptools", ".", "strict"),
        pytest.param("hatchling", "src", "lenient", marks=needs_utf8_pth),
    ],
)
def test_an_editable_install_follows_edits(work, cpu, backend, layout, mode):
    project(work, layout, backend, settings="targets = ['host']")
    python = install(work, "-e", ".", "--config-settings", f"editable_mode={mode}")
    assert installed_outcome(work, python) == ["source", 7]
    assert work.artifacts(f"{layout}/pkg") == []
    work.write({"cl/in/h.h": "#define VALUE 8"})
    assert installed_outcome(work, python) == ["source", 8]
    # The files that the editable install left in the checkout must not get into a wheel.
    wheel = build(work, "--wheel", CLKERNELS_TARGETS="spirv")
    assert work.targets(wheel) == ["spirv"]
    assert sum("/objects/" in name for name in names_in(wheel)) == 6


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_platform_tag_depends_on_the_settings_and_cibuildwheel(work, backend):
    assert build(project(work, "src", backend), "--wheel").name == "pkg-1-py3-none-any.whl"
    policy = "manylinux_2_28_x86_64" if sys.platform == "linux" else PLATFORM
    wheel = build(work, "--wheel", CIBUILDWHEEL=1, AUDITWHEEL_PLAT=policy)
    assert wheel.name == f"pkg-1-py3-none-{policy}.whl"
    project(work, "src", backend, settings="targets = []\nplatform-tag = 'win_amd64'")
    assert build(work, "--wheel").name == "pkg-1-py3-none-win_amd64.whl"


@pytest.mark.parametrize("where", ["pyproject.toml", "setup.py"])
def test_the_plugin_works_with_a_custom_build_command(work, where):
    commands = script("hooks/custom_build")
    if where == "setup.py":
        call = "import setuptools; setuptools.setup(cmdclass={'build': Build})\n"
        project(work).write({"setup.py": commands + call})
    else:
        project(work, extra="[tool.setuptools.cmdclass]\nbuild = 'pkg.commands.Build'")
        work.write({"src/pkg/commands.py": commands})
    names = names_in(build(work, "--wheel"))
    assert {"pkg/made.txt", "pkg/_clkernels/index.json"} <= set(names)


def test_a_c_extension_keeps_its_tag_and_survives_auditwheel(work, cpu):
    require(shutil.which("gcc"), "gcc")
    extra = "[tool.setuptools]\next-modules = [{name = 'pkg.fast', sources = ['fast.c']}]"
    project(work, extra=extra, settings="targets = ['host', 'spirv']")
    work.write({"fast.c": '#include <stdio.h>\nint PyInit_fast(void) { return puts(""); }'})
    wheel = build(work, "--wheel")
    assert f"-cp{sys.version_info.major}{sys.version_info.minor}-" in wheel.name
    work.run(sys.executable, "-m", "auditwheel", "repair", wheel, PATH=PATH_WITH_SCRIPTS)
    (repaired,) = work.root.glob("wheelhouse/*manylinux*.whl")
    assert installed_outcome(work, install(work, repaired)) == ["native", 7]


def test_a_removed_kernel_leaves_nothing_behind(work):
    clean = names_in(build(project(work), "--wheel"))
    project(work, settings="targets = ['spirv']\nkernels.old = 'old.cl'")
    work.write({"old.cl": "kernel void old() {}"})
    assert len(names_in(build(work, "--wheel"))) > len(clean)
    (staging,) = work.root.glob("build/bdist.*")
    work.write({staging / "wheel/pkg/_clkernels/objects/left-by-a-killed-build": ""})
    assert sorted(names_in(build(project(work), "--wheel"))) == sorted(clean)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("settings", "files", "expected"),
    [
        ("taregts = []", {}, "did you mean 'targets'?"),
        ("targets = ['spirv']", {"cl/in/h.h": "\n#error stop"}, "cl/in/h.h:2:"),
        ("targets = []\npackage = 'other'", {}, "The wheel's packages are: pkg."),
    ],
)
def test_bad_input_gives_no_traceback_and_no_wheel(
    work, backend, settings, files, expected
):
    project(work, "src", backend, settings=settings).write(files)
    output = build(work, "--wheel", status=1)
    assert expected in output
    assert "Traceback" not in output


def test_the_build_warns_about_a_linux_tag_and_an_old_python(work, cpu):
    project(work, settings="targets = ['host']")
    file = work / "pyproject.toml"
    file.write_text(file.read_text().replace(">=3.10", ">=3.9"))
    output = work.run(sys.executable, "-m", "build", "--no-isolation", "--wheel")
    assert "the package supports Python >=3.9, and the loader needs 3.10" in output
    assert ("which PyPI refuses" in output) == (sys.platform == "linux")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_wheel_carries_its_licences_and_a_hook_for_pyinstaller(work, backend):
    require_compiler("nvidia")
    wheel = build(
        project(work, "src", backend, settings="targets = ['nvidia:ptx']"), "--wheel"
    )
    with zipfile.ZipFile(wheel) as archive:
        assert b"setuptools-clkernels authors" in archive.read("pkg/_clkernels/LICENSE")
        notices = archive.read("pkg/_clkernels/NOTICES")
        assert b"pyinstaller40" in archive.read("pkg-1.dist-info/entry_points.txt")
    assert b"libdevice" in notices
    assert b"ROCm" not in notices


def test_an_application_frozen_by_pyinstaller_loads_native_code(work, cpu):
    require_module("PyInstaller")
    python = install(work, build(project(work, settings="targets = ['host']"), "--wheel"))
    app = Workspace(work.root.parent / "app")
    app.write(
        {
            "app.py": "import pkg._clkernels as k; print(k.origin(k.load_kernel('fill')).format)"
        }
    )
    large = ("pytest", "setuptools", "mypy", "mako", "hypothesis", "setuptools_clkernels")
    app.run(
        python,
        "-m",
        "PyInstaller",
        *(f"--exclude-module={name}" for name in large),
        "app.py",
    )
    assert app.run(app / "dist/app/app").split()[-1] == "native"
    next(app.root.glob("dist/**/_clkernels/index.json")).unlink()
    assert "--collect-data pkg._clkernels" in app.run(app / "dist/app/app", status=1)


def test_a_project_without_the_table_is_untouched(work):
    check = "import sys; print([m for m in sys.modules if m.startswith('setuptools_clkernels.c')])"
    work.write(
        {
            "pyproject.toml": "[project]\nname = 'pkg'\nversion = '1'\n# no clkernels here",
            "setup.py": f"import setuptools; setuptools.setup(); {check}",
            "pkg/__init__.py": "",
        }
    )
    names = names_in(build(work, "--wheel"))
    assert [name for name in names if "dist-info" not in name] == ["pkg/__init__.py"]
    assert work.run(sys.executable, "setup.py", "-q", "build").splitlines()[-1] == "[]"


@pytest.mark.parametrize(("driver", "formats"), [("pocl", "native"), ("intel", "spirv")])
def test_the_example_passes_its_own_tests(work, use_driver, driver, formats):
    use_driver(driver)
    shutil.copytree(ROOT / "example_project", work.root, dirs_exist_ok=True)
    wheel = build(
        work, "--wheel", "--skip-dependency-check", CLKERNELS_TARGETS="spirv,host"
    )
    python = install(work, wheel)
    run_tests = python, "-m", "pytest", "-q", "--disable-plugin-autoload"
    assert "33 passed" in work.run(*run_tests, "-k", "not int64", CLKERNELS_FORMATS=formats)
    assert "10 passed" in work.run(*run_tests, "-k", "int64")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_local_requirement_in_an_sdist_warns_or_fails_if_strict(work, backend):
    project(work, "src", backend).cli("init")
    arguments = "--sdist", "--skip-dependency-check"
    assert "which only this machine has" in build(work, *arguments)
    assert "which only this machine has" in build(
        work, *arguments, status=1, CLKERNELS_STRICT=1
    )
    assert not list(work.root.glob("dist/*"))


def test_targets_none_needs_no_compiler_and_uses_no_bundle(work, cpu):
    project(work, settings="bundles = ['*.zip']")
    work.cli("build", "--bundle=b.zip", "--targets=spirv")
    hidden = "import sys; sys.modules['ziglang'] = sys.modules['nvidia'] = None"
    work.write({"hide/sitecustomize.py": hidden})
    settings = {"PYTHONPATH": work / "hide", "CLKERNELS_STRICT": 1}
    settings["CLKERNELS_BUNDLES"] = "b.zip"
    wheel = build(work, "--wheel", CLKERNELS_TARGETS="none", **settings)
    assert work.artifacts(wheel) == []
    assert work.python(LOAD, PYTHONPATH=wheel) == ["source", 7]
