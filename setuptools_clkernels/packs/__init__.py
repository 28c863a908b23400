"""`clkernels pack`: from recordings to a wheel that serves a whole environment.

May import: runtime, config, project, worker, compilers, build.
"""
