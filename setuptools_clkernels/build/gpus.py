"""Lists GPUs by the names that people know, and tells which targets have code for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..config.targets import Target
from ..runtime.device import Device
from ..runtime.fit import hardware_mismatch
from ..runtime.store import Artifact, Requirements

VENDOR_NAMES = {"nvidia": "NVIDIA", "amd": "AMD", "intel": "Intel"}

# For each vendor, its series of GPUs. A series with several architectures names each of them.
_SERIES: Mapping[str, Mapping[str, str | Mapping[str, str]]] = {
    "nvidia": {
        "GTX 900": "sm_52",
        "GTX 10": "sm_61",
        "GTX 16/RTX 20": "sm_75",
        "RTX 30": "sm_86",
        "RTX 40": "sm_89",
        "RTX 50": "sm_120",
        "P100": "sm_60",
        "V100": "sm_70",
        "A100": "sm_80",
        "H100/H200": "sm_90",
        "B200": "sm_100",
    },
    "amd": {
        "Vega": {"RX Vega": "gfx900", "Ryzen with Vega": "gfx90c"},
        "RX 5000": {"RX 5600/5700": "gfx1010", "RX 5500": "gfx1012"},
        "RX 6000": {
            "RX 6800/6900": "gfx1030",
            "RX 6700": "gfx1031",
            "RX 6600": "gfx1032",
            "RX 6400/6500": "gfx1034",
        },
        "RX 7000": {"RX 7900": "gfx1100", "RX 7700/7800": "gfx1101", "RX 7600": "gfx1102"},
        "RX 9000": {"RX 9070": "gfx1201", "RX 9060": "gfx1200"},
        "Radeon 680M to 890M": {
            "Radeon 680M": "gfx1035",
            "Radeon 780M": "gfx1103",
            "Radeon 890M": "gfx1150",
        },
        "MI50 to MI350": {
            "MI50": "gfx906",
            "MI100": "gfx908",
            "MI200": "gfx90a",
            "MI300": "gfx942",
            "MI350": "gfx950",
        },
    },
    "intel": {
        "HD/UHD 520 to 630": {
            "HD 520/530": "skl",
            "HD 620/630": "kbl",
            "UHD 630 (Coffee Lake)": "cfl",
            "UHD 620 (Whiskey Lake)": "whl",
            "UHD 615/617": "aml",
            "UHD 620/630 (Comet Lake)": "cml",
        },
        "Iris Plus (Core 10th gen)": "icllp",
        "Iris Xe": {
            "Iris Xe (Core 11th gen)": "tgllp",
            "Iris Xe (Core 12th/13th gen)": "adl-p",
            "Iris Xe MAX": "dg1",
        },
        "UHD 700": {"UHD 750": "rkl", "UHD 770": "adl-s"},
        "N100": "adl-n",
        "Arc A": "acm-g10",
        "Arc B": "bmg-g21",
        "Core Ultra": {
            "Core Ultra 100/200S": "mtl-u",
            "Core Ultra 200H": "arl-h",
            "Core Ultra 200V": "lnl-m",
            "Core Ultra 300": "ptl-h",
        },
        "Data Center Max": "pvc",
    },
}
# Intel's driver reports an IP version, and not ocloc's name for the GPU.
INTEL_IP_VERSIONS = {
    "skl": "9.0.9",
    "kbl": "9.1.9",
    "cfl": "9.2.9",
    "whl": "9.5.0",
    "aml": "9.6.0",
    "cml": "9.7.0",
    "icllp": "11.0.0",
    "tgllp": "12.0.0",
    "rkl": "12.1.0",
    "adl-s": "12.2.0",
    "adl-p": "12.3.0",
    "adl-n": "12.4.0",
    "dg1": "12.10.0",
    "acm-g10": "12.55.8",
    "pvc": "12.60.7",
    "mtl-u": "12.70.4",
    "arl-h": "12.74.4",
    "bmg-g21": "20.1.0",
    "lnl-m": "20.4.4",
    "ptl-h": "30.0.4",
}
_OLDEST_FOR_PTX = "sm_50"


def _with_driver(platform: str, platform_version: str, driver_version: str) -> Device:
    return Device(platform, platform_version, "", "", driver_version, is_gpu=True)


# A GPU counts as served if it can use the code with a current driver.
_CURRENT_DRIVERS = {
    "nvidia": _with_driver("NVIDIA CUDA", "OpenCL 3.0 CUDA 99.0", ""),
    "amd": _with_driver("AMD Accelerated Parallel Processing", "", "(HSA1.1,LC)"),
    "intel": _with_driver("Intel(R) OpenCL Graphics", "", "99.0"),
}


class Gpu(NamedTuple):
    """The GPUs of one architecture."""

    name: str
    series: str
    target: Target  # the target for exactly this architecture

    @property
    def device(self) -> Device:
        """This GPU, as a current driver describes it."""
        return self.in_place_of(_CURRENT_DRIVERS[self.target.vendor])

    def in_place_of(self, device: Device) -> Device:
        """Return a device of the same vendor, with its architecture replaced by this GPU's."""
        architecture = self.target.architecture
        if self.target.vendor == "nvidia":
            major, minor = divmod(int(architecture.removeprefix("sm_")), 10)
            return device._replace(compute_capability=f"{major}.{minor}")
        if self.target.vendor == "intel":
            return device._replace(ip_version=INTEL_IP_VERSIONS[architecture])
        return device._replace(name=architecture)


def _all_gpus() -> Iterator[Gpu]:
    for vendor, all_series in _SERIES.items():
        for series, members in all_series.items():
            by_name = {series: members} if isinstance(members, str) else members
            for name, architecture in by_name.items():
                yield Gpu(name, series, Target(vendor).at(architecture))


GPUS = tuple(_all_gpus())


def is_target_for(target: Target, device: Device) -> bool:
    """Tell whether a GPU target's code would fit a device. It needs no artifact to look at."""
    if target.vendor not in VENDOR_NAMES or target.vendor != device.driver:
        return False
    architecture = target.architecture
    if not architecture:
        return device.is_gpu
    is_ptx = architecture == "ptx"
    if is_ptx:
        architecture = _OLDEST_FOR_PTX
    elif target.vendor == "intel":
        architecture = INTEL_IP_VERSIONS.get(architecture, architecture)
    artifact = Artifact(
        target=target,
        format="ptx" if is_ptx else "native",
        digest="",
        size=0,
        kernels=(),
        requires=Requirements(architecture=architecture),
    )
    return not hardware_mismatch(artifact, device)
