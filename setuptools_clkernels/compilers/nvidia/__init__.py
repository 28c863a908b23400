"""Compiles for NVIDIA's GPUs, with clang, our library and `ptxas`."""
