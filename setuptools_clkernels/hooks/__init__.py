"""Connects the plugin to setuptools, hatchling, pytest and checkouts that are not built.

setuptools and pytest load their hooks in every project, also in those that do not use the
plugin. So those hooks import the rest of the plugin only inside functions.

May import: runtime, config, project, worker, recorder, build, inspection.
"""
