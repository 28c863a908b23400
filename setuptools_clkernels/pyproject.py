"""Finds `[tool.clkernels]`. Light, since it runs for every setuptools project."""

from __future__ import annotations

import sys
from pathlib import Path


def read_table(root: Path) -> object:
    """The table as TOML gives it, or None."""
    file = root / "pyproject.toml"
    if not file.is_file() or b"clkernels" not in (data := file.read_bytes()):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except ValueError as error:
        from .errors import ConfigError

        raise ConfigError(f"{file} is not valid UTF-8 TOML: {error}") from None
    return tools.get("clkernels") if isinstance(tools, dict) else None
