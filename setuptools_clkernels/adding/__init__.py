"""Adds the loader and prebuilt code to a wheel that any back end has built.

May import: runtime, config, project, build.
"""
