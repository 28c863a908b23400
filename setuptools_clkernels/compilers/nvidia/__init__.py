"""Compiles for NVIDIA's GPUs, using clang, our library of built-ins and `ptxas`."""
