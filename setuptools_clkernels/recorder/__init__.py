"""Watches a command's use of pyopencl in all its processes, as for `clkernels record`.

`sitecustomize`, `watcher`, `log`, `posing` and `substitutes` run inside the command.
The rest runs around it.

May import: runtime, config, project, compilers.
"""
