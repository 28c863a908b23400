"""`clkernels init`, and a checkout in each of its states."""

import shutil
import sys
import sysconfig
import venv
from importlib import resources
from pathlib import Path

import pytest

from tests.hooks.test_backends import BACKENDS, LOAD, build, install, names_in, project
from tests.support import (
    FILL,
    PRELUDE,
    ROOT,
    Workspace,
    everything_in,
    needs_links,
    require,
    require_module,
)

BEFORE = """\
# A comment, and a layout of the author's.
[build-system]
requires = [
    "setuptools",   # the back end
]

[project]
name    = 'my-pkg'
version = "1"

[tool.uv]
dev-dependencies = []   # none

[tool.other]
x = 1
"""
NO_PLUGIN = "import sys; sys.modules['setuptools_clkernels'] = None"


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_init_only_adds_and_can_run_twice(work, mark, newline):
    before = mark + BEFORE.encode().replace(b"\n", newline)
    packages = (f"{name}/__init__.py" for name in ("my_pkg", "tests", "helper"))
    work.write({"pyproject.toml": before, **dict.fromkeys(packages, "")})
    assert "Commit it" in work.cli("init")
    after = (work / "pyproject.toml").read_bytes()
    lines = iter(after.split(newline))
    assert all(line in lines for line in before.split(newline))
    assert after.count(b"\n") == after.count(newline)
    for added in (
        b"setuptools-clkernels[nvidia] @ file:",
        b'package = "my_pkg"',
    ):
        assert added in after
    assert "Nothing to do" in work.cli("init")
    assert (work / "pyproject.toml").read_bytes() == after


def test_init_refuses_what_it_cannot_decide_or_would_overwrite(work):
    assert "run this in a project's root" in work.cli("init", status=1)
    work.write({"setup.py": "", "a/__init__.py": "", "b/__init__.py": ""})
    assert "--package NAME (found: a, b)" in work.cli("init", status=1)
    work.write({"a/_clkernels/__init__.py": "mine"})
    assert "is not ours" in work.cli("init", "--package", "a", status=1)
    assert not (work / "pyproject.toml").exists()
    work.cli("init", "--package", "b")
    work.cli("build", "--into", "b", "--targets", "")
    assert "already b, not a" in work.cli("init", "--package", "a", status=1)


@pytest.mark.parametrize("table", ["tool.clkernels", "tool.clkernels.kernels"])
def test_init_keeps_the_chosen_package_in_a_table_that_exists(work, table):
    work.write({"pyproject.toml": f"[{table}]\n", "a/__init__.py": "", "b/__init__.py": ""})
    work.cli("init", "--package", "b")
    assert "Nothing to do" in work.cli("init")


@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ("[tool.hatch.build.targets.wheel]\npackages = ['a/lib/pkg']", "a/lib/pkg"),
        ("[tool.setuptools.package-dir]\npkg = 'code'", "code"),
        ("# setup.py knows", "python/pkg"),
    ],
)
def test_init_finds_a_package_in_other_layouts(work, settings, folder):
    work.write({"pyproject.toml": settings, f"{folder}/__init__.py": ""})
    assert "no folder of the package gone" in work.cli("init", "--package=gone", status=1)
    work.cli("init", "--package=pkg")
    assert (work / folder / "_clkernels/__init__.py").exists()


@pytest.mark.parametrize(
    ("setup", "place"),
    [
        ("", "pkg/__init__.py,"),
        (
            "exec(open('pkg/__init__.py').read())",
            "the module that makes your OpenCL context",
        ),
    ],
)
def test_init_says_where_to_patch(work, setup, place):
    work.write({"setup.py": setup, "pkg/__init__.py": ""})
    assert f"At the top of {place}" in work.cli("init").replace("\\", "/")


@pytest.mark.skipif(sys.platform == "win32", reason="there a host means a share")
def test_init_requires_a_local_repository_in_a_form_that_older_pip_takes(work):
    origin = '{"url": "file:///srv/plugin", "vcs_info": {"vcs": "git", "commit_id": "abc"}}'
    record = "site/setuptools_clkernels-1.dist-info"
    work.write({f"{record}/direct_url.json": origin, f"{record}/METADATA": ""})
    work.write({"setup.py": "", "pkg/__init__.py": ""})
    assert "@ git+file://localhost/srv/plugin@abc" in work.cli("init", PYTHONPATH="site")


def test_init_refuses_requirements_that_are_no_list(work):
    work.write({"pyproject.toml": "[build-system]\nrequires = 'a'", "pkg/__init__.py": ""})
    assert "must be a list" in work.cli("init", status=1)


@pytest.fixture
def checkout(work, cpu):
    project(work, settings="targets = ['host']").cli("init")
    return work


def test_an_unbuilt_checkout_runs_its_files_as_they_are(checkout):
    assert checkout.python(LOAD, PYTHONPATH="src") == ["source", 7]
    checkout.write({"cl/in/h.h": "#define VALUE 8"})
    assert checkout.python(LOAD, PYTHONPATH="src") == ["source", 8]


def test_without_the_plugin_it_still_imports_and_builds_texts(checkout):
    checkout.write({"src/sitecustomize.py": NO_PLUGIN})
    code = f"""
        patch_pyopencl()
        context = cl.create_some_context(False)  # Intel's CPU driver needs it kept
        kernel = Program(context, {FILL!r}).build("-DVALUE=3").fill
        try:
            load_kernel("fill")
        except ClKernelsError as error:
            answer(outcome(kernel), str(error))
    """
    result, message = checkout.python(code, PYTHONPATH="src")
    assert result == ["source", 3]
    assert "pip install -e ." in message


def test_a_package_that_was_built_without_the_plugin_says_so(checkout):
    shutil.copytree(checkout / "src/pkg", checkout / "site/pkg")
    checkout.write({"site/pkg-1.dist-info/METADATA": ""})
    code = "import pkg._clkernels as k; k.load_kernel('fill')"
    output = checkout.run(sys.executable, "-c", code, status=1, PYTHONPATH="site")
    assert output.endswith("this package was built without setuptools-clkernels\n")


def test_our_files_pass_the_usual_gates(checkout):
    require_module("ruff"), require_module("check_wheel_contents")
    file = "src/pkg/_clkernels/__init__.py"
    # `init --release-only` writes it as a module, to which ruff applies more rules.
    files = file, "as_a_module/_clkernels.py"
    checkout.write({files[1]: (checkout / file).read_bytes()})
    for command in (["check"], ["format", "--check"]):
        checkout.run(sys.executable, "-m", "ruff", *command, "--isolated", *files)
    wheel = build(checkout, "--wheel", "--skip-dependency-check", CLKERNELS_TARGETS="spirv")
    assert "OK" in checkout.run(sys.executable, "-m", "check_wheel_contents", wheel)


@pytest.mark.parametrize(
    ("earlier", "is_moved"),
    [
        ("setuptools-clkernels[nvidia]", True),
        ("setuptools_clkernels[nvidia]==0.2.0 ; python_version >= '3.10'", True),
        ("setuptools-clkernels[nvidia] @ file:///path/to/clone", True),
        ("setuptools-clkernels[nvidia] @ git+https://example.com/p@v0.2.0", False),
    ],
)
def test_init_moves_the_pin_or_says_what_to_write(work, earlier, is_moved):
    toml = f'[build-system]\nrequires = ["setuptools", "{earlier}"]\n'
    output = work.write({"pyproject.toml": toml, "pkg/__init__.py": ""}).cli("init")
    after = (work / "pyproject.toml").read_text()
    assert (f"[nvidia] @ {ROOT.as_uri()}" in after) == is_moved
    assert ("write the URL of its commit there" in output) != is_moved
    assert after.count("python_version") == earlier.count("python_version")
    assert after.count("[nvidia]") == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_strict_sdist_names_no_local_folder(work, backend):
    project(work, "src", backend).cli("init")
    arguments = "--sdist", "--skip-dependency-check"
    assert "which only this machine has" in build(work, *arguments)
    assert "which only this machine has" in build(
        work, *arguments, status=1, CLKERNELS_STRICT=1
    )
    assert not list(work.root.glob("dist/*"))


def test_targets_none_needs_no_compiler_and_takes_no_bundle(work, cpu):
    project(work, settings="bundles = ['*.zip']").cli(
        "build", "--bundle=b.zip", "--targets=spirv"
    )
    hidden = "import sys; sys.modules['ziglang'] = sys.modules['nvidia'] = None"
    work.write({"hide/sitecustomize.py": hidden})
    settings = {"PYTHONPATH": work / "hide", "CLKERNELS_STRICT": 1}
    settings["CLKERNELS_BUNDLES"] = "b.zip"
    wheel = build(work, "--wheel", CLKERNELS_TARGETS="none", **settings)
    assert work.artifacts(wheel) == []
    assert work.python(LOAD, PYTHONPATH=wheel) == ["source", 7]


@pytest.mark.parametrize(
    "tables",
    [
        "build-backend = 'setuptools.build_meta'\n[tool.setuptools]\npackages = ['pkg']",
        "build-backend = 'hatchling.build'",
    ],
)
@needs_links
def test_only_a_build_with_the_plugin_prebuilds_a_release_only_package(work, cpu, tables):
    head = (
        f"[project]\nname = 'pkg'\nversion = '1'\n[build-system]\nrequires = []\n{tables}\n"
    )
    patch = "from pkg._clkernels import patch_pyopencl\npatch_pyopencl()\n"
    work.write({"pyproject.toml": head, "pkg/__init__.py": patch})
    work.cli("init", "--release-only")
    assert "Nothing to do" in work.cli("init")
    assert "requires = []" in (work / "pyproject.toml").read_text()
    use = f"context = cl.create_some_context(False); program = cl.Program(context, {FILL!r})\n"
    use += "answer(outcome(program.build('-DVALUE=3').fill))"
    work.cli(
        "record",
        "--into",
        "rec",
        "--",
        sys.executable,
        "-c",
        f"{PRELUDE}from pkg._clkernels import origin\n{use}",
    )
    file = work / "pyproject.toml"
    file.write_text(
        file.read_text().replace(
            "[tool.clkernels]", "[tool.clkernels]\nrecordings = ['rec']"
        )
    )
    elsewhere = Workspace(work.root.parent / "elsewhere")

    wheel = build(work, CLKERNELS_TARGETS="host", CLKERNELS_STRICT=1)
    assert "pkg/_clkernels.py" not in names_in(wheel)
    assert elsewhere.python(use, PYTHONPATH=wheel) == ["native", 3]

    # A Python that has the back ends, and neither the plugin nor its entry points.
    site = elsewhere / "site"
    site.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "clkernels" not in entry.name and not entry.name.endswith(".pth"):
            (site / entry.name).symlink_to(entry)
    shutil.unpack_archive(
        next(work.root.glob("dist/*.tar.gz")), elsewhere.root, filter="data"
    )
    venv.create(elsewhere / "venv")
    python = elsewhere / "venv" / Path(sysconfig.get_path("scripts")).name / "python"
    elsewhere.run(python, "-m", "build", "-nw", "pkg-1", PYTHONPATH=site)
    (plain,) = elsewhere.root.glob("pkg-1/dist/*.whl")
    assert elsewhere.python(use, PYTHONPATH=plain) == ["source", 3]
    assert "did not run in its build" in work.cli("inspect", plain, status=1)


def test_declared_kernels_cannot_be_release_only(work):
    assert "need the plugin at every build" in project(work).cli(
        "init", "--release-only", status=1
    )


@pytest.mark.skipif(
    not resources.files("pyopencl").joinpath("py.typed").is_file(),
    reason="this pyopencl has no types",
)
def test_an_unbuilt_checkout_type_checks(checkout):
    require_module("mypy")
    use = "from ._clkernels import Program, load_kernel, origin, warm\n"
    use += "kind: str = origin(load_kernel('fill', defines={'A': 1})).format\n"
    use += "wrong: str = warm().built\n"
    checkout.write({"src/pkg/use.py": use})
    output = checkout.run(sys.executable, "-m", "mypy", "--strict", "src/pkg", status=1)
    assert "use.py:3: error" in output
    assert "Found 1 error" in output


@pytest.mark.parametrize(
    ("backend", "mode"),
    [*((name, "lenient") for name in BACKENDS), ("setuptools", "strict")],
)
def test_no_build_changes_a_committed_file(work, cpu, backend, mode):
    project(work, "src", backend, settings="targets = ['host']").cli("init")
    git = require(shutil.which("git"), "git")
    work.write({".gitignore": "build/\ndist/\n*.egg-info/\n__pycache__/"})
    work.run(git, "init")
    work.run(git, "add", ".")
    python = install(work, "-e", ".", "--config-settings", f"editable_mode={mode}")
    elsewhere = Workspace(work.root.parent / "elsewhere")
    assert elsewhere.python(LOAD, python) == ["source", 7]
    wheel = build(work, "--wheel", "--skip-dependency-check")
    assert not [name for name in names_in(wheel) if ".built" in name]
    assert work.python(LOAD, PYTHONPATH=shutil.copy(wheel, work.root.parent / "w.zip")) == [
        "native",
        7,
    ]
    assert {line[:2] for line in work.run(git, "status", "--short").splitlines()} == {"A "}


@pytest.mark.parametrize("has_run_init", [False, True])
def test_edits_after_building_into_the_checkout(work, cpu, has_run_init):
    project(work, settings="targets = ['host']")
    if has_run_init:
        work.cli("init")
    work.cli("build", "--into", "src/pkg")
    assert work.python(LOAD, PYTHONPATH="src") == ["native", 7]
    assert work.targets("src/pkg") == ["host"]
    shipped = Workspace(work.root.parent / "a/b/c")
    shutil.copytree(work / "src/pkg", shipped / "pkg")
    work.write({"cl/in/h.h": "#define VALUE 8"})
    assert work.python(LOAD, PYTHONPATH="src") == ["source", 8]
    assert shipped.python(LOAD) == ["native", 7]
    with (work / "pyproject.toml").open("a") as file:
        file.write("defines = { OTHER = 1 }\n")
    code = "import pkg._clkernels as k; k.load_kernel('fill')"
    output = work.run(sys.executable, "-c", code, PYTHONPATH="src", status=1)
    assert "changed after the package was built; install or build the package" in output


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "setup.py",
            "from setuptools import setup; setup(packages=['p'], package_dir={'p': '.'})",
        ),
        ("setup.cfg", "[options]\npackages = p\npackage_dir =\n  p = .\n"),
    ],
)
def test_a_package_that_is_the_projects_root_gets_from_init_to_a_wheel(work, name, text):
    work.write(
        {
            name: text,
            "__init__.py": "",
            "other/__init__.py": "",
            "k.cl": "kernel void k() {}",
        }
    )
    output = work.cli("init")
    assert "clkernels record --into" in output
    assert "pyopencl 2025.1" in output
    with (work / "pyproject.toml").open("a") as file:
        file.write("kernels.k = 'k.cl'\ntargets = ['spirv']\n")
    wheel = build(work, "--skip-dependency-check")
    assert "p/_clkernels/index.json" in names_in(wheel)
    assert b"/_clkernels/__init__.py\n" in everything_in(*work.root.glob("dist/*.tar.gz"))


def test_init_lets_an_older_python_build_without_the_plugin(work):
    work.write(
        {"pyproject.toml": "[project]\nrequires-python = '>=3.8'", "p/__init__.py": ""}
    )
    work.cli("init")
    assert "; python_version >= '3.10'" in (work / "pyproject.toml").read_text()
    assert "Nothing to do" in work.cli("init")
    work.cli("build", "--into", "p", CLKERNELS_STRICT=1)
