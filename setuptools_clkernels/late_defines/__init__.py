"""Compiles late defines: macros whose numbers the loader writes into the code.

`slots` finds where a program sets them, and leaves as many open as can be. `calls` makes
each a call of a function, and `arithmetic` finds where that could change a result. The
loader's half is `runtime/late.py`.

May import: runtime.
"""
