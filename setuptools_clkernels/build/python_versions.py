"""Holds the Pythons that a package supports against those that the loader does."""

from __future__ import annotations

from packaging.specifiers import InvalidSpecifier, SpecifierSet


def too_old(requires_python: str | None) -> str | None:
    """The warning for a package that says it runs on a Python before 3.10."""
    try:
        allowed = SpecifierSet(requires_python or ">=3.10")
    except InvalidSpecifier:
        return None  # the build back end reports that
    if not any(f"3.{minor}.{micro}" in allowed for minor in range(10) for micro in (0, 99)):
        return None
    return (
        f"the package supports Python {allowed}, and the loader needs 3.10. Before that, "
        "Program builds from source and load_kernel raises an error; "
        'set requires-python = ">=3.10" if you call it'
    )
