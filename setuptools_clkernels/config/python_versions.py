"""Holds the Pythons that a package supports against those that the loader does."""

from __future__ import annotations

from packaging.specifiers import InvalidSpecifier, SpecifierSet


def allows_older(requires_python: str | None) -> bool:
    """Whether a package says that it runs on a Python before 3.10."""
    try:
        allowed = SpecifierSet(requires_python or ">=3.10")
    except InvalidSpecifier:
        return False  # the build back end reports that
    return any(f"3.{minor}.{micro}" in allowed for minor in range(10) for micro in (0, 99))
