"""Notices edits to the checkout that a development build was made from."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path

from ..source.identity import digest


def stamp(file: Path) -> str:
    """Empty if there is no such file."""
    try:
        return digest(file.read_bytes())
    except OSError:
        return ""


def changed_file(root: str, stamps: Mapping[str, str]) -> str | None:
    return next(
        (path for path, old in stamps.items() if stamp(Path(root, path)) != old), None
    )


def settings_stamp(root: Path) -> str:
    """Of the `[tool.clkernels…]` tables, which Python 3.10 cannot parse. Empty if none."""
    try:
        lines = (root / "pyproject.toml").read_bytes().splitlines()
    except OSError:
        return ""
    own, is_ours = [], False
    for line in map(bytes.strip, lines):
        if line.startswith(b"[") and line.lstrip(b"[ ")[:1].isalpha():
            is_ours = b"clkernels" in line
        if (is_ours or b"clkernels" in line) and line and not line.startswith(b"#"):
            own.append(line)
    return digest(b"\n".join(own)) if own else ""


def project_of(root: Path, settings: str) -> str | None:
    """`root` if it is still a checkout. Warns if its settings are no longer the build's."""
    if not (now := settings_stamp(root)):
        return None
    if now != settings:
        warnings.warn(
            f"[tool.clkernels] in {root.resolve()} changed after the kernels were built, and "
            "the old settings still apply; install or build the package again",
            stacklevel=2,
        )
    return str(root.resolve())
