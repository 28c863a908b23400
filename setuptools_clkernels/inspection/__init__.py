"""Works out what `inspect`, `doctor`, `verify` and `coverage` show, as plain data.

May import: runtime, config, project, worker, recorder, compilers, build, packs.
"""
