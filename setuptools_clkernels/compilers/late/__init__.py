"""Compiles late defines, with clang or with NVIDIA's driver.

`calls` makes each a call of a function. `arithmetic` finds where that could change a
result, and `choice` leaves as many of a program's late defines open as can be.
"""
