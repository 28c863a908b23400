"""Compiles for Intel's GPUs."""
