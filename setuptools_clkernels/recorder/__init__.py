"""`clkernels record`: watches a command's use of pyopencl, in all its processes.

`watcher`, `posing` and `startup/` run inside the command. The rest runs around it.

May import: runtime, config, project.
"""

from .session import Summary, record

__all__ = ["Summary", "record"]
