"""Measurements, each against plain pyopencl in the same run."""
