"""Finds `[tool.clkernels]`. Light, since it runs for every setuptools project."""

from __future__ import annotations

import json
import sys
from pathlib import Path

SCHEMA_FILE = Path(__file__).with_name("config") / "clkernels.schema.json"


def read_table(root: Path) -> object:
    """Return the table as TOML gives it, or None."""
    return _read(root, "tool", "clkernels")


def read_requires_python(root: Path) -> str | None:
    versions = _read(root, "project", "requires-python")
    return versions if isinstance(versions, str) else None


def read_build_requirements(root: Path) -> list[str]:
    requirements = _read(root, "build-system", "requires")
    return list(map(str, requirements)) if isinstance(requirements, list) else []


def load_schema(_tool: str = "clkernels") -> object:
    """Return the table's JSON schema. validate-pyproject calls this entry point."""
    return json.loads(SCHEMA_FILE.read_bytes())


def _read(root: Path, table: str, key: str) -> object:
    file = root / "pyproject.toml"
    if not file.is_file() or key.encode() not in (data := file.read_bytes()):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        values = tomllib.loads(data.decode("utf-8-sig")).get(table)
    except ValueError as error:
        from .errors import ConfigError

        raise ConfigError(f"{file} is not valid UTF-8 TOML: {error}") from None
    return values.get(key) if isinstance(values, dict) else None
