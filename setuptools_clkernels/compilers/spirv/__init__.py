"""Compiles to SPIR-V. The code is not optimised here, because the driver optimises it."""
