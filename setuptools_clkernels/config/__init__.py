"""Reads and validates `[tool.clkernels]`, and edits pyproject.toml for `clkernels init`.

May import: runtime.
"""

from .load import Project, load_project
from .model import KernelSettings, Settings

__all__ = ["KernelSettings", "Project", "Settings", "load_project"]
