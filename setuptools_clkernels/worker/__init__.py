"""Works with real drivers. They can crash or hang, so each task runs in a child process.

May import: runtime, project.
"""
