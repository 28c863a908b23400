"""python -m benchmarks [NAME ...]: measures on the device that pyopencl picks."""

import argparse
import importlib
import os
import warnings

DEFAULT = ("first_result", "kernels")
OTHERS = (
    *("corpus_load", "warming", "loader", "scaling", "spirv"),
    *("applications", "added", "vendors", "launches", "held_out"),
    *("packs", "idle_packs", "ready_pack", "commands"),
)
TARGET_OF_PLATFORM = {
    "NVIDIA CUDA": "nvidia",
    "AMD Accelerated Parallel Processing": "amd",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(DEFAULT + OTHERS))
    parser.add_argument("--prepare", action="store_true", help="only compile")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*DEFAULT, *OTHERS}:
        parser.error(f"unknown benchmark {min(unknown)}")
    warnings.simplefilter("ignore")  # drivers' build logs
    if not arguments.prepare:
        import pyopencl as cl

        device = cl.create_some_context(interactive=False).devices[0]
        print(f"{device.name}, {device.platform.version}, {device.driver_version}\n")
        target = TARGET_OF_PLATFORM.get(device.platform.name, "host")
        os.environ.setdefault("CLKERNELS_TARGETS", target)
    for name in arguments.names or DEFAULT:
        module = importlib.import_module(f"benchmarks.{name}")
        prepared = module.prepare()
        if not arguments.prepare:
            print(module.__doc__.splitlines()[0], end="\n\n")
            module.measure(prepared)


main()
