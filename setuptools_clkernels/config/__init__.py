"""`[tool.clkernels]` as typed values. Validation and the schema derive from one model.

May import: runtime.
"""

from .load import Project, load_project
from .model import KernelSettings, Settings

Kernel = KernelSettings  # the name under which it is public

__all__ = ["Kernel", "Project", "Settings", "load_project"]
