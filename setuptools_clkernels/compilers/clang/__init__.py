"""Holds the OpenCL C front end that the offline targets share.

`front_end` is the way in. It makes clang read a program as a driver does (`dialects`),
and finds what the result requires of a device (`dependence`).
"""
