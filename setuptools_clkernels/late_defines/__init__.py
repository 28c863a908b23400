"""Late defines at build time: macros whose numbers the loader writes into the code.

`slots` finds where a program sets them, and `calls` makes each a call of a function.
`arithmetic` finds where that could change a result, `choice` leaves as many open as can
be, and `candidates` suggests more. The loader's half is `runtime/late.py`.

May import: runtime.
"""
