"""Compiles programs for targets, and writes the result into a package or a bundle.

May import: runtime, config, project, worker, compilers.
"""
