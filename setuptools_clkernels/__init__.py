"""Compiles OpenCL kernels while a wheel is built."""

__version__ = "0.4.0"
