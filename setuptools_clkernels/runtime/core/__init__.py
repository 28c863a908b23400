"""What the loader and the build both need: programs, stores, devices and drivers.

The files above this folder are the loader alone, and the build does not import them.

May import: only itself, the standard library, pyopencl and what pyopencl requires.
"""
