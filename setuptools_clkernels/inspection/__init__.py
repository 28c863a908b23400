"""Computes the reports of `inspect`, `doctor`, `verify` and `coverage`. `cli` prints them.

May import: runtime, config, project, worker, recorder, compilers, build, packs.
"""
