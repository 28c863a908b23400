"""Compiles for AMD's GPUs, using clang and ROCm's device libraries."""
