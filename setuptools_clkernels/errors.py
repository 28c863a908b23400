"""Defines what goes wrong at build time. Front ends show these without a traceback."""

from .runtime.errors import ClKernelsError

__all__ = ["BuildError", "ClKernelsError", "ConfigError"]


class ConfigError(ClKernelsError):
    """`[tool.clkernels]`, or a file that it names, is not usable."""


class BuildError(ClKernelsError):
    """The build cannot go on."""
