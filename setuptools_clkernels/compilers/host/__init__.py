"""What each driver on the build machine makes, keyed by its exact identity."""

from .compiler import Host

__all__ = ["Host"]
