"""Compiles to SPIR-V 1.0, which is left unoptimised for the driver."""
