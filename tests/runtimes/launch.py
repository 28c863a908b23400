"""The commands that start a process under each runtime."""

import os
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".env" / "runtimes"
# name -> its Debian suite, and the library that is the driver
RUNTIMES = {
    "amd": ("sid", "libamdocl64.so"),
    "older-amd": ("trixie", "libamdocl64.so"),  # ROCm 5.7, from before generic targets
    "intel": ("sid", "/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so"),
    # Release 24.35, for Gen9 and Gen11.
    "legacy-intel": ("sid", "/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl_legacy1.so"),
    "rusticl": ("trixie", "libRusticlOpenCL.so.1"),
}
DEVICE_LIBRARIES = FOLDER / "sid" / "usr"
LEGACY_TOOLS = FOLDER / "legacy-tools"  # has the legacy release as `ocloc`
# Intel's runtimes take only certain numbers of slices, cores and units for each GPU.
_INTEL_SHAPES = {
    "tgllp": "1x6x16",
    "dg1": "1x6x16",
    "icllp": "1x8x8",
}
# The suite's /usr is laid over ours, in private namespaces that have no network.
_OVERLAY = 'mount -t overlay overlay -o "lowerdir=$0/usr:/usr" /usr && exec env "$@"'


def is_ready():
    return (FOLDER / "ready").exists() and all(
        (FOLDER / "vendors" / name).exists() for name in RUNTIMES
    )


def prefix(runtime, device=""):
    """What to put before a command. `device` is a name such as gfx1100 or bmg-g21."""
    usual_shape = "1x3x8" if runtime == "legacy-intel" else "1x4x16"
    variables = {
        "amd": {"LD_PRELOAD": FOLDER / "hsa_stand_in.so", "STAND_IN_GPU": device},
        "intel": {
            "NEOReadDebugKeys": 1,
            # 1 writes a trace. 2 and 4 would look for a simulator on the network.
            "SetCommandStreamReceiver": 1,
            "UseAubStream": 0,
            "HardwareInfoOverride": _INTEL_SHAPES.get(device, usual_shape),
            "ProductFamilyOverride": device,
        },
        "rusticl": {"RUSTICL_ENABLE": "llvmpipe"},
    }[runtime.rpartition("-")[2]]
    variables["OCL_ICD_VENDORS"] = f"{FOLDER / 'vendors' / runtime}/"
    unshare = ["unshare", "--mount", "--net"]
    if os.getuid():
        unshare.append("--map-root-user")
    root = str(FOLDER / RUNTIMES[runtime][0])
    return [
        *unshare,
        "sh",
        "-c",
        _OVERLAY,
        root,
        *(f"{k}={v}" for k, v in variables.items()),
    ]
