"""Finds the settings by which a user changes what a driver's compiler makes.

Those are environment variables, and for Intel's drivers also files with the same names in
them. pyopencl sees none of them. Code is used only under the settings that it was made with.
"""

import contextlib
import mmap
import os
import re
import sys
from functools import cache
from pathlib import Path

Variables = tuple[tuple[str, str], ...]  # names and values, sorted

# How the names of each driver's variables start, in capitals. No list of whole names would
# stay complete. Rusticl's variables show in the descriptions of its devices.
_PREFIXES = {
    "pocl": ("POCL_",),
    "nvidia": ("NVCL_",),
    "amd": ("AMD_OCL_", "AMD_COMGR_", "GPU_ENABLE_WAVE32_MODE", "GPU_ENABLE_WGP_MODE"),
    "intel-cpu": ("CL_CONFIG_", "OPENCL_PROGRAM_", "OCLBACKEND_", "DISABLE_INFER_AS"),
    "intel-gpu": ("IGC_", "NEO_FP64_EMULATION"),
}
# Variables that start with one of these change no code, or show in the device's description.
_HARMLESS = (
    *("POCL_KERNEL_CACHE", "POCL_BINARY_SPECIALIZE_WG", "POCL_DEBUG", "POCL_TRACING"),
    *("POCL_DEVICES", "POCL_KERNELLIB_NAME", "POCL_AFFINITY", "POCL_MEMORY_LIMIT"),
    *("POCL_MAX_PTHREAD_COUNT", "POCL_PTHREAD_MIN_THREADS", "POCL_MAX_COMPUTE_UNITS"),
    *("POCL_CPU_MAX_CU_COUNT", "POCL_CPU_MIN_CU_COUNT"),
    *("CL_CONFIG_TBB_", "CL_CONFIG_CPU_TBB_", "CL_CONFIG_CPU_FORCE_GLOBAL_MEM_SIZE"),
    *("CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE", "AMD_OCL_WAIT_COMMAND", "AMD_COMGR_CACHE"),
    # Debug keys of Intel's GPU driver: a common workaround, and its simulation mode.
    *("NEOReadDebugKeys", "OverrideGpuAddressSpace", "SetCommandStreamReceiver"),
    *("UseAubStream", "HardwareInfoOverride", "ProductFamilyOverride"),
)
# Install scripts and other software use the same prefixes, as in POCL_VERSION. A name
# that ends in one of these words gives a release, a place or a login, and is no setting.
_NO_SETTING = re.compile(
    "_(version|ver|tag|branch|commit|ref|sha|sha256|repo"
    "|root|home|dir|path|prefix|src|install|url|uri|host|port"
    "|user|username|auth|pass|passwd|password|token|secret|key)$",
    re.IGNORECASE,
)
# The cl.cfg that Intel ships has these values, which are also the driver's defaults.
_INTEL_CPU_DEFAULTS = {
    "CL_CONFIG_DUMP_BIN": "false",
    "CL_CONFIG_DUMP_DISASSEMBLY": "false",
    "CL_CONFIG_USE_ITT_API": "false",
    "CL_CONFIG_USE_VECTORIZER": "true",
    "CL_CONFIG_USE_VTUNE": "false",
    "CL_CONFIG_USE_TRAPPING": "false",
    "CL_CONFIG_USE_FAST_RELAXED_MATH": "false",
    "CL_CONFIG_CPU_STREAMING_ALWAYS": "false",
    "CL_CONFIG_CPU_TARGET_ARCH": "auto",
}


def variables_of(driver: str, *, is_gpu: bool) -> Variables:
    """Return the settings that change the builds of `driver` in this process."""
    if driver == "intel":
        driver = "intel-gpu" if is_gpu else "intel-cpu"
    prefixes = _PREFIXES.get(driver, ())
    names = [name for name in os.environ if name.upper().startswith(prefixes)]
    settings = {name: os.environ[name] for name in names}
    if driver == "intel-cpu":
        settings = {**_intel_cpu_file(), **settings}
    elif driver == "intel-gpu":
        settings |= _intel_debug_keys()
    return tuple(sorted(pair for pair in settings.items() if _can_change_code(*pair)))


def _can_change_code(name: str, value: str) -> bool:
    if name.startswith(_HARMLESS) or _NO_SETTING.search(name):
        return False
    return _INTEL_CPU_DEFAULTS.get(name) != value.lower()


def _intel_debug_keys() -> dict[str, str]:
    """Return the debug keys of Intel's GPU driver, which it reads under NEOReadDebugKeys."""
    switch = os.environ.get("NEOReadDebugKeys", "0")  # noqa: SIM112
    if switch == "0":
        return {}
    if sys.platform == "win32":  # there all names are in capitals, so keys do not stand out
        return {"NEOREADDEBUGKEYS": switch}
    keys = {}
    for name in os.environ:
        key = name.removeprefix("NEO_").removeprefix("OCL_")
        if not key.startswith(_HARMLESS) and _is_intel_debug_key(key):
            keys[key] = os.environ[name]
    return {**_read_settings(Path("neo.config"), Path("igdrcl.config")), **keys}


@cache
def _is_intel_debug_key(name: str) -> bool:
    """Tell whether Intel's GPU driver has a debug key of this name."""
    # There are over a thousand. All are in CamelCase, and the driver's file lists them.
    if not name.isalnum() or name.isupper() or name.islower():
        return False
    try:
        with _loaded_library("libigdrcl").open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError:
        return True
    with content:
        return content.find(os.fsencode(name) + b"\0") >= 0


@cache
def _intel_cpu_file() -> dict[str, str]:
    """Read the cl.cfg of Intel's CPU driver: from the working folder, or beside its library."""
    files = [Path("cl.cfg")]
    with contextlib.suppress(OSError):
        name = "intelocl64" if sys.platform == "win32" else "libintelocl"
        files.append(_loaded_library(name).with_name("cl.cfg"))
    return _read_settings(*files)


def _loaded_library(name: str) -> Path:
    """Return the file of a library that this process has loaded, or raise OSError."""
    if sys.platform == "win32":
        import _winapi
        import ctypes

        handle = ctypes.WinDLL(name)._handle
        return Path(_winapi.GetModuleFileName(handle))  # type: ignore[attr-defined, unused-ignore]
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
        if f"/{name}" in line:
            return Path(line[line.index("/") :])
    raise FileNotFoundError(name)


def _read_settings(*files: Path) -> dict[str, str]:
    """Read the lines `NAME = value` of the first of `files` that can be read."""
    for file in files:
        with contextlib.suppress(OSError):
            text = file.read_text("utf-8-sig", "replace")
            return dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*([^#\n]*[^#\s])", text))
    return {}
