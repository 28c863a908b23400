"""The only code that talks to pyopencl and the driver: devices, loading and the cache.

May import: source, and the store's entries.
"""
