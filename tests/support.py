"""Small generated projects, and child processes to build and run them in."""

import importlib.util
import io
import json
import lzma
import os
import re
import shutil
import struct
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from elftools.elf.elffile import ELFFile

ROOT = Path(__file__).parents[1]
FILL = "kernel void fill(global int *out) { out[get_global_id(0)] = VALUE; }\n"
ALL_FORMATS = "native,cache,ptx,spirv,source"

SCRIPTS = ROOT / "tests" / "scripts"

# Goes before the code that a test runs against a built loader.
PRELUDE = f"""
import json, os, sys, warnings
import numpy as np, pyopencl as cl
sys.path.append({str(SCRIPTS)!r})
from prelude import answer, value_of
outcome = lambda kernel: [origin(kernel).format, value_of(kernel)]
"""

CRASH = "import os; os.abort()"
if sys.platform == "win32":  # where that only exits with 3
    CRASH = "import _winapi as w; w.TerminateProcess(w.GetCurrentProcess(), 0xC0000005)"

_IS_WINE = sys.platform == "win32" and "WINEPREFIX" in os.environ
needs_the_drivers_world = pytest.mark.skipif(
    _IS_WINE, reason="under Wine, the driver sees Linux's variables and paths, and is 1.2"
)
needs_links = pytest.mark.skipif(_IS_WINE, reason="Wine makes no links")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
needs_utf8_pth = pytest.mark.skipif(
    sys.platform == "win32" and sys.version_info < (3, 13),
    reason="this Python cannot read a .pth file that names the tests' folder",
)


def script(name):
    """The text of a Python file in tests/scripts, where ruff sees it."""
    return (SCRIPTS / f"{name}.py").read_text("utf-8")


def require_module(name):
    require(importlib.util.find_spec(name), name)


def require(available, what):
    if not available:
        stop = pytest.fail if os.environ.get("CLKERNELS_TEST_EVERYTHING") else pytest.skip
        stop(f"needs {what}")
    return available


def program_of(text, options="", late=()):
    """A program as a compiler takes it. It may include pyopencl's headers."""
    from setuptools_clkernels.late_defines.slots import find as find_late
    from setuptools_clkernels.project.declarations import pyopencl_headers
    from setuptools_clkernels.project.programs import SourceProgram
    from setuptools_clkernels.runtime.expansion import includes
    from setuptools_clkernels.runtime.options import parse
    from setuptools_clkernels.runtime.source import from_memory, search_disk

    main, (parsed, _) = [from_memory(text)], parse(options)
    find = search_disk([str(pyopencl_headers())])
    expansion = includes.expand(main, parsed, find)
    program = SourceProgram.of("k", main, parsed, expansion)
    return replace(program, late=find_late(main, parsed, expansion, find, late))


def everything_in(*paths):
    """The names and content of all files there, with archives and objects unpacked."""

    def unpacked(name, data):
        yield f"{name}\n".encode()
        if name.endswith((".whl", ".zip")):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for inner in archive.namelist():
                    yield from unpacked(inner, archive.read(inner))
        elif name.endswith(".tar.gz"):
            with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                for inner in filter(tarfile.TarInfo.isfile, archive):
                    yield from unpacked(inner.name, archive.extractfile(inner).read())
        elif re.search("objects/[0-9a-f]+$", name):
            yield (lzma if data.startswith(b"\xfd7zXZ") else zlib).decompress(data)
        else:
            yield data

    files = [f for path in paths for f in (path, *path.rglob("*")) if f.is_file()]
    own = (file for file in files if file.suffix != ".pyc")
    return b"".join(
        part for f in own for part in unpacked(f"{f.parent.name}/{f.name}", f.read_bytes())
    )


def select(artifacts, device, formats=None):
    """The artifacts that fit, and reasons for the rest. By default all formats are named."""
    from setuptools_clkernels.runtime.find import FORMATS, Module, rank
    from setuptools_clkernels.runtime.options import Options
    from setuptools_clkernels.runtime.store import StoredProgram

    program = StoredProgram("", ["k"], Options(), "", artifacts)
    found = rank(program, [], [device], FORMATS if formats is None else formats, None)
    fitting = [
        one.artifact if isinstance(one, Module) else one.artifacts[0]
        for one in found.candidates
    ]
    return SimpleNamespace(fitting=fitting, rejected=found.passed_over)


def registers_of(cubin):
    """For each kernel. A cubin has the count in an attribute, beside the kernel's symbol."""
    elf = ELFFile(io.BytesIO(cubin))
    symbols, attributes = map(elf.get_section_by_name, (".symtab", ".nv.info"))
    counts = re.findall(rb"(?s)\x04\x2f\x08\x00(.{8})", attributes.data())
    pairs = (struct.unpack("<II", count) for count in counts)
    return {symbols.get_symbol(symbol).name: count for symbol, count in pairs}


def require_compiler(target):
    from setuptools_clkernels.compilers import COMPILERS
    from setuptools_clkernels.compilers.errors import MissingToolError
    from setuptools_clkernels.compilers.toolbox import Toolbox
    from setuptools_clkernels.config import Project, Settings

    with Toolbox(Project(ROOT, Settings())) as toolbox:
        try:
            return COMPILERS[target.partition(":")[0]](toolbox)
        except MissingToolError as error:
            require(False, f"a compiler for {target}: {error}")


class Workspace:
    # For `install`, even in a test that gives the loader a cache of its own.
    build_cache = ""

    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.root / path

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            text = isinstance(content, str)
            (self.root / name).write_bytes(
                textwrap.dedent(content).encode() if text else content
            )
        return self

    def declare(self, settings="", kernel="defines = { VALUE = 7 }", source=FILL, head=""):
        """A project with one kernel, `fill`."""
        toml = f"{textwrap.dedent(head)}\n[tool.clkernels]\n{settings}\n"
        toml += f"[tool.clkernels.kernels.fill]\nsources = ['cl/fill.cl']\n{kernel}\n"
        return self.write({"pyproject.toml": toml, "cl/fill.cl": source})

    def run(self, *command, status=0, **environment):
        """What the command printed. Its exit status must be `status`."""
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.root,
            env={
                **os.environ,
                **{key: str(value) for key, value in environment.items()},
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=900,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def cli(self, *arguments, **options):
        output = self.run(
            sys.executable, "-m", "setuptools_clkernels", *arguments, **options
        )
        assert "Traceback" not in output, output
        return output

    def build(self, targets=None, into="pkg", **options):
        """Compile into the package `pkg` of this checkout, whose loader follows edits."""
        self.write({f"{into}/__init__.py": ""})
        chosen = ["--targets", targets] if targets else []
        return self.cli("build", "--into", into, *chosen, **options)

    def install(self, targets=None, name="pkg", **options):
        """Build a wheel of the package `name`, and unpack it here as an installer would."""
        if targets is not None:
            options["CLKERNELS_TARGETS"] = targets or "none"
        options.setdefault("CLKERNELS_CACHE_DIR", self.build_cache)
        self.write({f"{name}/__init__.py": ""})
        shutil.rmtree(self / name / "_clkernels", ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-c", script("build_wheel"), name, scratch]
            output = self.run(*command, **options)
            shutil.unpack_archive(next(Path(scratch).glob("*.whl")), self.root, "zip")
        return output

    def python(self, code, interpreter=sys.executable, package="pkg", prefix=(), **options):
        """What `code` gave to answer(), run with the loader's names imported."""
        text = f"{PRELUDE}from {package}._clkernels import *\n{textwrap.dedent(code)}"
        output = self.run(*prefix, interpreter, "-c", text, **options)
        return json.loads(output.rpartition("ANSWER ")[2].splitlines()[0])

    def artifacts(self, subject="pkg"):
        return json.loads(self.cli("inspect", "--json", subject))["artifacts"]

    def targets(self, subject="pkg"):
        return sorted(artifact["target"] for artifact in self.artifacts(subject))

    def index(self):
        from setuptools_clkernels.runtime.store import Index

        return Index(self / "pkg/_clkernels")

    def forge(self, change):
        """Rewrite each artifact and its code, with hashes that match."""
        from setuptools_clkernels.build.store import compress, program_fields
        from setuptools_clkernels.runtime.digests import digest, encode

        index = self.index()

        def store(data):
            name = digest(compress(data))
            (index.root / "objects" / name).write_bytes(compress(data))
            return name

        name = self.program_object()
        program = index.program(name)
        changed = (
            change(artifact, index.read_code(artifact)) for artifact in program.artifacts
        )
        artifacts = [artifact._replace(digest=store(code)) for artifact, code in changed]
        forged = store(encode(program_fields(program._replace(artifacts=artifacts))))
        file = index.root / "index.json"
        file.write_text(file.read_text().replace(name, forged))

    def program_object(self):
        """The name of the object that holds the package's only program."""
        listings = self.index().fields["programs"].values()
        (name,) = {listing[0] for listed in listings for listing in listed}
        return name
