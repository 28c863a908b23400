"""Takes recordings to a wheel that serves a whole environment, for `clkernels pack`.

May import: runtime, late_defines, config, project, worker, compilers, build.
"""
