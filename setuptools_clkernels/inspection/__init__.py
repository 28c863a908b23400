"""What `inspect`, `doctor`, `verify` and `coverage` find, as plain data.

May import: runtime, config, project, worker, recorder, compilers, build, packs.
"""
