"""Calls real OpenCL drivers. A driver can crash or hang, so each task runs in a child process.

May import: runtime, project.
"""
