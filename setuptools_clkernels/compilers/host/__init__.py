"""Compiles with the build machine's own drivers."""
