"""Holds the OpenCL C front end that the offline targets share.

Start reading at `front_end`. It makes clang read a program as a driver does (`dialects`),
and finds out which devices can use the result (`dependence`).
"""
