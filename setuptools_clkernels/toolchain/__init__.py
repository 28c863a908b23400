"""Fetches the tools that PyPI lacks, AMD's libraries and `ocloc`, from Debian's packages.

`pins.json` names each package and its hash, and `scripts/renew_pins.py` rewrites it.

May import: runtime.
"""
