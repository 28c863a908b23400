"""The environment variables that change what a source build means or leaves behind."""

from __future__ import annotations

import os

# Through these a user changes each source build, unseen by pyopencl.
_OF_DRIVERS = {
    "pocl": ("POCL_EXTRA_BUILD_FLAGS",),
    "amd": (
        *("AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"),
        *(
            "AMD_COMGR_DRIVER_OPTIONS_APPEND",
            "GPU_ENABLE_WAVE32_MODE",
            "GPU_ENABLE_WGP_MODE",
        ),
    ),
}


def set_switch(driver: str) -> str | None:
    """A variable by which the user has changed this driver's source builds."""
    names = _OF_DRIVERS.get(driver, ())
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def for_a_plain_build(pocl_cache: str) -> dict[str, str | None]:
    """The changes for a process whose binaries are kept. None removes a variable."""
    return {
        **dict.fromkeys(name for names in _OF_DRIVERS.values() for name in names),
        **dict.fromkeys(("PYOPENCL_BUILD_OPTIONS", "CLKERNELS_REPORT")),
        **dict.fromkeys(("POCL_KERNEL_CACHE", "POCL_BINARY_SPECIALIZE_WG")),
        "PYOPENCL_NO_CACHE": "1",
        "CLKERNELS_FORMATS": "source",  # a pack must not stand in for the driver
        # A PoCL binary is a copy of the program's cache folder, whatever is in it.
        "POCL_CACHE_DIR": pocl_cache,
    }
