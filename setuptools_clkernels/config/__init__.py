"""Reads `[tool.clkernels]` as typed values. Validation and the schema derive from one model.

May import: runtime.
"""

from .load import Project, load_project
from .model import KernelSettings, Settings

__all__ = ["KernelSettings", "Project", "Settings", "load_project"]
