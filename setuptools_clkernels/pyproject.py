"""Reads single values from pyproject.toml.

setuptools runs this module for every project, so it imports as little as possible.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

SCHEMA_FILE = Path(__file__).with_name("config") / "clkernels.schema.json"


def read_table(root: Path) -> object:
    """Return the project's `[tool.clkernels]` table, not yet validated, or None."""
    return _read(root, "tool", "clkernels")


def read_requires_python(root: Path) -> str | None:
    """Return the project's `requires-python`, or None if pyproject.toml does not set it."""
    versions = _read(root, "project", "requires-python")
    return versions if isinstance(versions, str) else None


def read_build_requirements(root: Path) -> list[str]:
    """Return the entries of the project's `build-system.requires`."""
    requirements = _read(root, "build-system", "requires")
    if not isinstance(requirements, list):
        return []
    return [str(requirement) for requirement in requirements]


def load_schema(_tool: str = "clkernels") -> object:
    """Return the JSON schema of `[tool.clkernels]`. This is validate-pyproject's entry point."""
    return json.loads(SCHEMA_FILE.read_bytes())


def _read(root: Path, table: str, key: str) -> object:
    """Return the value of `key` in a top-level table of pyproject.toml, or None."""
    file = root / "pyproject.toml"
    if not file.is_file():
        return None
    data = file.read_bytes()
    if key.encode() not in data:
        return None  # this saves importing and running the TOML parser
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        from .errors import ConfigError

        raise ConfigError(f"{file} is not valid UTF-8 TOML: {error}") from None
    values = document.get(table)
    return values.get(key) if isinstance(values, dict) else None
