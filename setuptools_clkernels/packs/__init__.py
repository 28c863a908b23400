"""Makes a pack: one wheel of prebuilt programs for all packages in a Python environment.

May import: runtime, late_defines, config, project, worker, compilers, build.
"""
