"""Writes the built-in profiles of AMD's and Intel's GPUs, from the vendors' real runtimes.

    python scripts/take_profiles.py

The runtimes run with no GPU, as in tests/runtimes. They then know a GPU's limits and
extensions, but not its name, clock, size or memory. Packages choose a device by those
answers, so each profile gets the nominal figures of one model. They are not measured.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ROOT / "setuptools_clkernels" / "recorder" / "devices"
KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
RUNTIME_NAMES = {
    "amd": "ROCm 6.4.3",
    "intel": "Intel's compute runtime 26.27",
    "legacy-intel": "Intel's compute runtime 24.35",
}
# Both vendors' runtimes derive these answers from the size of the largest buffer.
LIMITED_BY_LARGEST_BUFFER = ("MAX_MEM_ALLOC_SIZE", "MAX_CONSTANT_BUFFER_SIZE")


@dataclass
class Model:
    """A GPU that stands for a group of targets."""

    name: str
    runtime: str  # the argument of `python -m tests.runtimes`
    serves: str  # the targets that have the same limits
    compute_units: int  # as the runtime counts them
    megahertz: int
    memory: int  # for an integrated GPU, its share of a machine with 16 GiB
    cache: int
    other_answers: dict = field(default_factory=dict)


MODELS = {
    "amd": Model(
        name="Radeon RX 7900 XTX",
        runtime="amd:gfx1100",
        serves="gfx10-1-generic gfx10-3-generic gfx1030 gfx11-generic gfx1100 "
        "gfx12-generic gfx1200 gfx1201",
        compute_units=48,
        megahertz=2500,
        memory=24 * GIB,
        cache=32 * KIB,
        other_answers={"PCIE_ID_AMD": 0x744C, "GLOBAL_MEM_CHANNELS_AMD": 12},
    ),
    "amd-gfx90a": Model(
        name="AMD Instinct MI210",
        runtime="amd:gfx90a:sramecc+:xnack-",
        serves="gfx9-generic gfx906 gfx908 gfx90a gfx942",
        compute_units=104,
        megahertz=1700,
        memory=64 * GIB,
        cache=16 * KIB,
        other_answers={"PCIE_ID_AMD": 0x740F, "GLOBAL_MEM_CHANNELS_AMD": 128},
    ),
    # This ROCm does not know the gfx950, so the profile starts from its nearest relative.
    "amd-gfx950": Model(
        name="AMD Instinct MI355X",
        runtime="amd:gfx942:sramecc+:xnack-",
        serves="gfx950",
        compute_units=256,
        megahertz=2400,
        memory=288 * GIB,
        cache=32 * KIB,
        other_answers={
            "NAME": "gfx950:sramecc+:xnack-",
            "GFXIP_MINOR_AMD": 5,
            "PCIE_ID_AMD": 0x75A3,
            "GLOBAL_MEM_CHANNELS_AMD": 256,
            "LOCAL_MEM_SIZE": 160 * KIB,  # the limit that clang enforces
            "LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD": 160 * KIB,
        },
    ),
    "intel-cfl": Model(
        name="Intel(R) UHD Graphics 630",
        runtime="legacy-intel:cfl",
        serves="skl kbl cfl whl aml cml",
        compute_units=24,
        megahertz=1150,
        memory=12 * GIB,
        cache=768 * KIB,
    ),
    "intel-icllp": Model(
        name="Intel(R) Iris(R) Plus Graphics",
        runtime="legacy-intel:icllp",
        serves="icllp",
        compute_units=64,
        megahertz=1100,
        memory=12 * GIB,
        cache=3 * MIB,
    ),
    "intel-tgllp": Model(
        name="Intel(R) Iris(R) Xe Graphics",
        runtime="intel:tgllp",
        serves="tgllp rkl adl-s adl-p adl-n dg1",
        compute_units=96,
        megahertz=1300,
        memory=12 * GIB,
        cache=3840 * KIB,
    ),
    "intel-acm-g10": Model(
        name="Intel(R) Arc(TM) A770 Graphics",
        runtime="intel:acm-g10",
        serves="acm-g10",
        compute_units=512,
        megahertz=2400,
        memory=16 * GIB,
        cache=16 * MIB,
    ),
    "intel-pvc": Model(
        name="Intel(R) Data Center GPU Max 1100",
        runtime="intel:pvc",
        serves="pvc",
        compute_units=448,
        megahertz=1550,
        memory=48 * GIB,
        cache=108 * MIB,
    ),
    "intel-mtl-u": Model(
        name="Intel(R) Graphics",  # all that a Core Ultra 7 155U calls its GPU
        runtime="intel:mtl-u",
        serves="mtl-u arl-h",
        compute_units=64,
        megahertz=1950,
        memory=12 * GIB,
        cache=2 * MIB,
    ),
    "intel": Model(
        name="Intel(R) Arc(TM) B580 Graphics",
        runtime="intel:bmg-g21",
        serves="bmg-g21 ptl-h",
        compute_units=160,
        megahertz=2850,
        memory=12 * GIB,
        cache=18 * MIB,
    ),
}


def ask_runtime(runtime):
    """Return the profile that `clkernels profile` saves under a runtime."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "profile.json"
        launcher = [sys.executable, "-m", "tests.runtimes", runtime]
        command = [sys.executable, "-m", "setuptools_clkernels", "profile", "--save", file]
        subprocess.run([*launcher, *command], cwd=ROOT, check=True)
        return json.loads(file.read_bytes())


def amd_answers(model):
    """Return the answers that AMD's runtime gets from the GPU, or derives from those."""
    largest_buffer = model.memory * 85 // 100 // 8 * 8
    return {
        **dict.fromkeys(LIMITED_BY_LARGEST_BUFFER, largest_buffer),
        "BOARD_NAME_AMD": model.name,
        "GLOBAL_FREE_MEMORY_AMD": [model.memory // KIB],
        "GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE": model.memory,
        "MAX_GLOBAL_VARIABLE_SIZE": largest_buffer,
        "MAX_READ_IMAGE_ARGS": 128,
        "MAX_READ_WRITE_IMAGE_ARGS": 64,
        "PARTITION_MAX_SUB_DEVICES": model.compute_units,
        "SIMD_PER_COMPUTE_UNIT_AMD": 4,
    }


def intel_answers(model, taken):
    """Return the answers that Intel's runtime gets from the GPU, or derives from those."""
    # On some GPUs a buffer may fill the memory. The others have a fixed limit.
    has_fixed_limit = taken["MAX_MEM_ALLOC_SIZE"] < taken["GLOBAL_MEM_SIZE"]
    largest_buffer = taken["MAX_MEM_ALLOC_SIZE"] if has_fixed_limit else model.memory
    answers = {
        **dict.fromkeys(LIMITED_BY_LARGEST_BUFFER, largest_buffer),
        "NAME": model.name,
        "GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE": largest_buffer,
        "platform": {**taken["platform"], "HOST_TIMER_RESOLUTION": 1},
    }
    if taken["IMAGE_SUPPORT"]:
        answers["IMAGE_MAX_BUFFER_SIZE"] = largest_buffer // 16  # the largest pixel
    return answers


def profile_of(model):
    """Return a model's profile: the runtime's answers, with the model's figures."""
    runtime, _, device = model.runtime.partition(":")
    taken = ask_runtime(model.runtime)
    heading = {
        "format": taken.pop("format"),
        "taken on": f"{RUNTIME_NAMES[runtime]} on Linux as {device}, with no GPU. The "
        f"name, clock, size and memory are the nominal figures of: {model.name}",
        "serves": model.serves,
    }
    del taken["taken on"]
    return {
        **heading,
        **taken,
        "MAX_COMPUTE_UNITS": model.compute_units,
        "MAX_CLOCK_FREQUENCY": model.megahertz,
        "GLOBAL_MEM_SIZE": model.memory,
        "GLOBAL_MEM_CACHE_SIZE": model.cache,
        **(amd_answers(model) if runtime == "amd" else intel_answers(model, taken)),
        **model.other_answers,
    }


if __name__ == "__main__":
    for name, model in MODELS.items():
        text = json.dumps(profile_of(model), indent=1)
        (DEVICES / f"{name}.json").write_bytes(f"{text}\n".encode())
