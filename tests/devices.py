"""Devices as data, for hardware that is missing here. Each says where its facts are from."""

from setuptools_clkernels.runtime.device import Device

_USUAL = frozenset({"cl_khr_fp64", "__IMAGE_SUPPORT__", "__ENDIAN_LITTLE__"})
_TO_1_4 = "SPIR-V_1.0 SPIR-V_1.1 SPIR-V_1.2 SPIR-V_1.3 SPIR-V_1.4"


def _device(platform, platform_version, name, version, driver, is_gpu=True, **more):
    return Device(platform, platform_version, name, version, driver, is_gpu, _USUAL, **more)


# Read from the device.
H200 = _device(
    *(
        "NVIDIA CUDA",
        "OpenCL 3.0 CUDA 13.0.100",
        "NVIDIA H200",
        "OpenCL 3.0 CUDA",
        "580.178.04",
    ),
    compute_capability="9.0",
)
POCL = _device(
    "Portable Computing Language",
    "OpenCL 3.0 PoCL 3.1+debian  Linux, None+Asserts, RELOC, SPIR, LLVM 15.0.6",
    "pthread-haswell-AMD EPYC",
    "OpenCL 3.0 PoCL HSTR: pthread-x86_64-pc-linux-gnu-haswell",
    "3.1+debian",
    is_gpu=False,
)
POCL_7 = POCL._replace(
    platform_version="OpenCL 3.0 PoCL 7.1  Linux, Release, RELOC, SPIR-V, LLVM 19.1.7",
    name="cpu-haswell-AMD EPYC",
    driver_version="7.1",
    il_version=_TO_1_4,
)

# The rest are composed from the formats in the sources named. Version numbers are examples.
# ROCm/clr: rocclr/device/rocm/rocdevice.cpp, pal/paldevice.cpp and pal/palsettings.cpp.
MI210 = _device(
    *("AMD Accelerated Parallel Processing", "OpenCL 2.1 AMD-APP (3602.0)"),
    *("gfx90a:sramecc+:xnack-", "OpenCL 2.0 ", "3602.0 (HSA1.1,LC)"),
)
RADEON_ON_WINDOWS = MI210._replace(name="gfx1030", driver_version="3617.0 (PAL,LC)")
VEGA_UNDER_HSAIL = MI210._replace(name="gfx906", driver_version="3444.0 (PAL,HSAIL)")
# intel/compute-runtime: cl_device_info.cpp, and aot_config_headers/platforms.h.
ARC_A770 = _device(
    *("Intel(R) OpenCL Graphics", "OpenCL 3.0 ", "Intel(R) Arc(TM) A770 Graphics"),
    *("OpenCL 3.0 NEO ", "24.35.30872"),
    il_version="SPIR-V_1.2 ",
    ip_version="12.55.8",
)
# Mesa: src/gallium/frontends/rusticl/api/device.rs.
RADEON_UNDER_RUSTICL = _device(
    "rusticl", "OpenCL 3.0 ", "gfx1030", "OpenCL 3.0 ", "24.2.8", il_version=_TO_1_4
)
# pocl/pocl: its CUDA back end answers NVIDIA's attribute queries.
GEFORCE_UNDER_POCL = POCL._replace(
    name="NVIDIA H200", is_gpu=True, compute_capability="9.0"
)
# microsoft/OpenCLOn12: src/openclon12/device.cpp.
OPENCL_ON_12 = _device(
    *("OpenCLOn12", "OpenCL 3.0 D3D12 Implementation", "NVIDIA GeForce RTX 3060"),
    *("OpenCL 1.2 D3D12 Implementation", "1.1.0"),
    il_version="SPIR-V_1.0 ",
)._replace(features=_USUAL - {"cl_khr_fp64"})
# Apple's OpenCL Programming Guide for Mac.
APPLE = _device("Apple", "OpenCL 1.2 (Jun 23 2023)", "Apple M2", "OpenCL 1.2 ", "1.2 1.0")

ALL = [value for value in list(vars().values()) if isinstance(value, Device)]
