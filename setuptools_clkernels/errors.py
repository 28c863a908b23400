"""Defines the errors of a build. The hooks and the command show them without a traceback."""

from .runtime.errors import ClKernelsError

__all__ = ["BuildError", "ClKernelsError", "ConfigError"]


class ConfigError(ClKernelsError):
    """The settings in `[tool.clkernels]` are not valid, or name a file that cannot be used."""


class BuildError(ClKernelsError):
    """The build cannot continue."""
