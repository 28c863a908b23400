"""Adapts build back ends and pytest to the rest.

They are loaded in projects that do not use them, so they import late.

May import: runtime, config, project, worker, recorder, build, inspection.
"""
