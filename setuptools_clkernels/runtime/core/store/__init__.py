"""The index, its entries, and the choice among artifacts for a described device.

May import: source, opencl.
"""

INDEX_FILE = "index.json"
OBJECTS = "objects"
