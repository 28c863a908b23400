"""These tests hold our artifacts against the source builds of a real NVIDIA GPU."""

import shutil
from functools import cache
from pathlib import Path

import pyopencl as cl
import pytest

from benchmarks.support import import_loader
from tests.gpu.programs import BUILDERS
from tests.support import require


def has_gpu():
    """Whether NVIDIA's kernel driver has a GPU, which OpenCL may still not see."""
    return Path("/dev/nvidiactl").exists() or bool(shutil.which("nvidia-smi"))


@pytest.fixture(scope="session")
def gpu():
    try:
        platforms = [p for p in cl.get_platforms() if p.name == "NVIDIA CUDA"]
    except cl.Error:
        platforms = []
    if not (platforms or has_gpu()):
        pytest.skip("needs an NVIDIA GPU")
    require(
        platforms, "an ICD file that names NVIDIA's OpenCL driver, libnvidia-opencl.so.1"
    )
    return platforms[0].get_devices()[0]


@pytest.fixture(scope="session")
def queue(gpu):
    return cl.CommandQueue(cl.Context([gpu]))


@pytest.fixture(autouse=True)
def _on_the_gpu(gpu, monkeypatch):
    monkeypatch.setenv("PYOPENCL_CTX", "NVIDIA")  # for child processes


@pytest.fixture(scope="session")
def folder_of(gpu):
    capability = f"{gpu.compute_capability_major_nv}{gpu.compute_capability_minor_nv}"
    return cache(lambda name: BUILDERS[name](f"nvidia:sm_{capability},nvidia:ptx"))


@pytest.fixture(scope="session")
def loader_of(folder_of):
    return cache(lambda name: import_loader(folder_of(name)))


@pytest.fixture(params=["native", "ptx"])
def both(request, loader_of, queue, monkeypatch):
    """Gives a program from our artifact, in each format, and from the driver's build."""
    monkeypatch.setenv("CLKERNELS_FORMATS", request.param)

    def build(text, options=""):
        ours = loader_of("language").Program(queue.context, text).build(options)
        return ours, cl.Program(queue.context, text).build(options)

    return build
