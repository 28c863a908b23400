"""Compiles OpenCL kernels while a wheel is built."""

__version__ = "0.5.0"
