"""Writes files, and zips of them."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping

from .runtime.cache import write_whole

__all__ = ["write_whole", "zipped"]


def zipped(files: Mapping[str, bytes]) -> bytes:
    """A zip that depends on nothing but the files' names and content."""
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return whole.getvalue()
