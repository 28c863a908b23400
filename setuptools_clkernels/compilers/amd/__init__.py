"""Compiles for AMD's GPUs, with clang and ROCm's device libraries."""
