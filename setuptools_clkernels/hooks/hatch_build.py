# Written by `clkernels init --release-only`. Commit it.
"""Prebuilds this package's OpenCL programs, where setuptools-clkernels is installed."""

import importlib.util

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def get_build_hook() -> type:
    if not importlib.util.find_spec("setuptools_clkernels"):
        return BuildHookInterface
    from setuptools_clkernels.hooks.hatchling import ClKernelsHook

    return ClKernelsHook
