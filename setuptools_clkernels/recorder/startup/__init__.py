"""Holds only `sitecustomize`, since this folder goes on PYTHONPATH."""
