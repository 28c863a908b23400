"""`[tool.clkernels]` as typed values."""

from .load import Project, load_project
from .model import Kernel, Settings

__all__ = ["Kernel", "Project", "Settings", "load_project"]
