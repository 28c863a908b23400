"""As sitecustomize.py, hides the packages that only a build needs."""

import sys

for name in ("ziglang", "nvidia", "elftools", "tomlkit", "pooch", "setuptools", "pytest"):
    sys.modules[name] = None
