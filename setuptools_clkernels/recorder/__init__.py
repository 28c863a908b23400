"""Watches how a command uses pyopencl, in all its processes, as `clkernels record` does.

These modules run inside the command: `sitecustomize`, `watcher`, `settings`, `log`,
`events`, `posing` and `substitutes`. The others run in our own process, which starts it.

May import: runtime, config, project, compilers.
"""
