"""Compiles programs for targets, and writes the result into a package or a bundle.

May import: runtime, late_defines, config, project, worker, compilers.
"""
