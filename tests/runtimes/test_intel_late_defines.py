"""Late defines in the code of the current and the legacy ocloc.

No Intel GPU runs here. Intel's GPU runtimes load the patched native code, and Intel's CPU
driver runs the patched SPIR-V that is embedded in it.
"""

import sys
from functools import cache
from pathlib import Path

import pyopencl as cl
import pytest

from benchmarks import support
from setuptools_clkernels.compilers.intel import zebin
from setuptools_clkernels.runtime import late
from setuptools_clkernels.runtime.options import parse
from setuptools_clkernels.runtime.store import Index
from tests import late_uses
from tests.runtimes import launch
from tests.support import ROOT, Workspace, script

# The runtime, the GPU, and the pattern for that runtime's ocloc. Each GPU has doubles.
RELEASES = [
    ("intel", "bmg-g21", "ocloc-2[6-9].*"),
    ("legacy-intel", "skl", "ocloc-24.*"),
]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release[1])


def build(work, release, **options):
    """Build the project in `work` with the ocloc of one release."""
    runtime, device, pattern = release
    (ocloc,) = (launch.FOLDER / "sid/usr/bin").glob(pattern)
    work.write({"pkg/__init__.py": "", "bin/ocloc": f'#!/bin/sh\nexec {ocloc.name} "$@"\n'})
    (work / "bin/ocloc").chmod(0o755)
    command = [sys.executable, "-m", "setuptools_clkernels", "build", "--into", "pkg"]
    command += ["--targets", f"intel:{device}"]
    path = f"{work / 'bin'}:/usr/bin:/bin"
    return work.run(*launch.prefix(runtime, device), *command, PATH=path, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def with_every_use(release):
        work = Workspace(tmp_path_factory.mktemp("late"))
        late_uses.write_project(work.root)
        build(work, release, CLKERNELS_STRICT=1)
        return work

    return with_every_use


def differences_of_embedded_spirv(folder):
    """Compare each program's patched SPIR-V with source builds, on the only driver."""
    index = Index(Path(folder))
    programs = {program.names[0]: program for program in index.programs()}
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    found = []
    for seed in range(late_uses.PROGRAMS):
        (artifact,) = programs[f"late{seed}"].artifacts
        for values in late_uses.prebuilt_values(seed):
            text, options = late_uses.program(seed, values)
            _, in_options = late.take_from_options(parse(" ".join(options))[0], values)
            _, in_text = late.take_from_text(text, values)
            code = index.code(artifact, [*in_options, *in_text])
            module = zebin.behaviour(code)[zebin.SPIRV_SECTION]
            ours = cl.Program(context, module).build()
            theirs = cl.Program(context, text).build(options)
            uses = late_uses.differing_uses(text, ours, theirs, queue)
            found += [f"{values}: {use}" for use in uses]
    return found


@each_release
def test_the_embedded_spirv_gives_what_source_gives(built, release, intel):
    store = built(release) / "pkg/_clkernels"
    assert support.in_fresh_process(differences_of_embedded_spirv, str(store)) == []


@each_release
def test_the_runtime_loads_patched_code_and_compiles_nothing(built, release):
    runtime, device, _ = release
    found = built(release).python(
        script("runtimes/late_values"),
        prefix=launch.prefix(runtime, device),
        PYOPENCL_NO_CACHE=1,
        PYTHONPATH=ROOT,
    )
    loaded = {"origin": ["native", f"intel:{device}"], "log": "", "copies": 2}
    assert found == [loaded, "source"]


@each_release
def test_each_artifact_names_its_kernels(built, release):
    for program in built(release).index().programs():
        assert [artifact.kernels for artifact in program.artifacts] == [["k"]]


def test_a_gpu_that_gets_the_format_before_zebin_has_no_artifact(work):
    runtime, _, pattern = RELEASES[1]
    assert "cannot write the format zebin" in build(
        work.declare(), (runtime, "glk", pattern)
    )


def test_a_gpu_without_images_is_recognised_behind_many_warnings(work):
    warnings = "".join(f"int f{n}(int a) {{ a == 1; return a; }}\n" for n in range(9))
    kernel = """
        kernel void fill(read_only image2d_t image, global float4 *out) {
          *out = read_imagef(image, (int2)(0));
        }
    """
    _, _, pattern = RELEASES[0]
    output = build(work.declare(source=warnings + kernel), ("intel", "pvc", pattern))
    assert "on intel:pvc: the GPU has no images" in output
