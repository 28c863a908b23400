"""`clkernels pack`: from recordings to a wheel that serves a whole environment.

May import: runtime, late_defines, config, project, worker, compilers, build.
"""
