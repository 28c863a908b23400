"""Builds loaders ahead of time, and runs measurements in fresh processes."""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from functools import cache
from pathlib import Path

from . import corpus

# With this set, what is built is kept there and reused, so that one machine can
# compile for another that has a GPU and no compilers.
PREBUILT_VARIABLE = "CLKERNELS_PREBUILT"
# With this set, nvidia's code comes from the captures there, which are made if absent.
CAPTURES_VARIABLE = "CLKERNELS_CAPTURES"
CLKERNELS = sys.executable, "-m", "setuptools_clkernels"


@cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="clkernels-")


def folder_for(name):
    return Path(os.environ.get(PREBUILT_VARIABLE) or _scratch().name, name).absolute()


def prebuilt(name, write_project, targets=None):
    """A folder with the `_clkernels` of the project that `write_project` makes."""
    folder = folder_for(name)
    if not (folder / "_clkernels" / "index.json").exists():
        with tempfile.TemporaryDirectory() as scratch:
            project = write_project(Path(scratch))
            if captures := os.environ.get(CAPTURES_VARIABLE):
                project = _with_captures(project, Path(captures, name).absolute(), scratch)
            command = [*CLKERNELS, "build", project]
            command += ["--targets", targets] if targets else []
            subprocess.run([*command, "--into", folder], check=True)
        # As pip does on installing.
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def _with_captures(original, captures, scratch):
    import tomlkit

    project = Path(
        shutil.copytree(original, Path(scratch, "captured"), ignore=lambda *_: ["captured"])
    )
    if not captures.exists():
        subprocess.run([*CLKERNELS, "capture", project, "--into", captures], check=True)
    document = tomlkit.parse((project / "pyproject.toml").read_text("utf-8"))
    document["tool"]["clkernels"]["captures"] = [str(captures)]
    (project / "pyproject.toml").write_text(tomlkit.dumps(document), "utf-8")
    return project


def prebuilt_programs(name, programs, targets=None, extra=""):
    """`programs` is called only if there is something to build."""
    return prebuilt(name, lambda f: corpus.write_project(f, programs(), extra), targets)


def import_loader(folder):
    """A new copy of the loader in `folder`, under a name of its own."""
    name = f"_clkernels_{len(sys.modules)}"
    file = Path(folder, "_clkernels", "__init__.py")
    spec = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_from_driver(program):
    """Whether a loaded program has the vendor's own code, whichever loader gave it."""
    return vars(program)["_clkernels_origin"].from_driver


def environment_with(folder, wheels):
    """The Python of a new venv with these wheels. It sees this one's packages, but no .pth."""
    venv.create(folder)
    paths = {"base": folder, "platbase": folder}
    python = shutil.which("python", path=sysconfig.get_path("scripts", vars=paths))
    site = Path(sysconfig.get_path("purelib", vars=paths))
    (site / "outer.pth").write_text(
        "\n".join(p for p in sys.path if p and Path(p) != corpus.ROOT)
    )
    for wheel in wheels:
        pip = [sys.executable, "-m", "pip", "--python", python]
        subprocess.run([*pip, "install", "-qq", "--no-index", wheel], check=True)
    return python


def cache_variables(folder):
    """Points every cache that a driver, pyopencl or the loader has into `folder`."""
    names = (
        "XDG_CACHE_HOME",
        "POCL_CACHE_DIR",
        "CUDA_CACHE_PATH",
        "CLKERNELS_CACHE_DIR",
    )
    return {name: str(Path(folder, name)) for name in names}


def in_fresh_process(
    function,
    *arguments,
    caches=None,
    seconds=500,
    prefix=(),
    python=sys.executable,
    **environment,
):
    """Call a module's function in a new process, with empty caches unless given some.

    `prefix` goes before the process's command.
    """
    code = (
        f"import json, sys; from {function.__module__} import {function.__name__} as f;"
        "open(sys.argv[1], 'w').write(json.dumps(f(*json.loads(sys.argv[2]))))"
    )
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        answer = Path(scratch, "answer.json")
        subprocess.run(
            [
                *prefix,
                python,
                "-Wignore",
                "-c",
                code,
                answer,
                json.dumps(arguments, default=str),
            ],
            env={**os.environ, **cache_variables(caches or scratch), **environment},
            cwd=corpus.ROOT,
            timeout=seconds,
            check=True,
        )
        return json.loads(answer.read_text())


def print_table(header, rows):
    """In Markdown, as docs/benchmarks.md has it."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def ms(seconds):
    value = seconds * 1000
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"
