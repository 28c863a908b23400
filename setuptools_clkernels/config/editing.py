"""Adds to a pyproject.toml what the plugin needs, keeping its comments and layout."""

from __future__ import annotations

import codecs
import importlib.metadata
import json
import os
import re
from pathlib import Path
from typing import Any

import tomlkit
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from .. import __version__
from ..errors import ConfigError
from .load import allows_older

_PLUGIN = "setuptools-clkernels"


class Pyproject:
    def __init__(self, root: Path) -> None:
        self.root, self.file = root, root / "pyproject.toml"
        if not any(
            (root / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")
        ):
            raise ConfigError(
                f"{root} has no pyproject.toml or setup.py; run this in a project's root"
            )
        self._before = self.file.read_bytes() if self.file.exists() else b""
        try:
            text = self._before.decode("utf-8-sig").replace("\r\n", "\n")
            self.document: Any = tomlkit.parse(text)
        except (ValueError, TOMLKitError) as error:
            raise ConfigError(f"{self.file} is not valid UTF-8 TOML: {error}") from None
        self._text = text
        self.changes: list[str] = []  # as the user is told of them

    def setting(self, *keys: str) -> Any:
        """Return the value under these keys, or None."""
        value = self.document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def backend(self) -> str:
        return str(self.setting("build-system", "build-backend") or "setuptools")

    def name_package(self, package: str) -> None:
        """Add `[tool.clkernels]`, with the package that gets the kernels."""
        if self.setting("tool", "clkernels", "package") is None:
            self.add_table(("tool", "clkernels"), {"package": package})
            self.changes.append(f"Set tool.clkernels.package to {package}.")

    def require_plugin(self) -> None:
        """Make this very plugin a build requirement, in place of any other release of it."""
        current = _running_plugin()
        if listed := self._listed_plugins():
            for position, earlier in listed.items():
                self._move_pin(position, earlier, current)
            return
        # Else pip could not build the sdist on the older Pythons that it supports.
        is_old = allows_older(self.setting("project", "requires-python"))
        if is_old and self.backend.startswith("setuptools"):
            current.marker = Marker("python_version >= '3.10'")
        table = self.document.setdefault("build-system", tomlkit.table())
        table.setdefault("requires", ["setuptools>=77"]).append(_spelled(current))
        self.changes.append(f"Added to build-system.requires: {_spelled(current)}")
        if not current.url:
            self.changes.append(
                "Replace that by the plugin's URL, unless your index has our plugin "
                "under that name: pip would take any package that has it."
            )

    def _move_pin(self, position: int, earlier: Requirement, current: Requirement) -> None:
        if (earlier.url, earlier.specifier) == (current.url, current.specifier):
            return
        if _is_public(earlier) and not _is_public(current):
            self.changes.append(
                f"build-system.requires has {earlier}, and that release makes your wheels. "
                f"To use {__version__}, write the URL of its commit there: @ git+URL@COMMIT"
            )
            return
        current.extras, current.marker = earlier.extras, earlier.marker
        self.setting("build-system", "requires")[position] = _spelled(current)
        self.changes.append(f"Moved the pin in build-system.requires: {_spelled(current)}")

    def unrequire_plugin(self) -> None:
        """Take the plugin out of the build requirements."""
        for position in reversed(self._listed_plugins()):
            del self.setting("build-system", "requires")[position]
            self.changes.append("Took the plugin out of build-system.requires.")

    def _listed_plugins(self) -> dict[int, Requirement]:
        """Find the build requirements that name the plugin, by their positions."""
        listed = self.setting("build-system", "requires") or []
        if not (isinstance(listed, list) and all(isinstance(item, str) for item in listed)):
            raise ConfigError("build-system.requires must be a list of strings")
        try:
            parsed = enumerate(map(Requirement, listed))
            return {n: r for n, r in parsed if canonicalize_name(r.name) == _PLUGIN}
        except InvalidRequirement as error:
            raise ConfigError(f"build-system.requires is not valid: {error}") from None

    def add_table(self, keys: tuple[str, ...], settings: dict[str, Any]) -> None:
        table = self.document
        for key in keys[:-1]:
            table = table.setdefault(key, tomlkit.table(is_super_table=True))
        table.setdefault(keys[-1], tomlkit.table()).update(settings)

    def save(self) -> None:
        if (text := tomlkit.dumps(self.document)) == self._text:
            return
        data = (text.replace("\n", "\r\n") if b"\r\n" in self._before else text).encode()
        mark = codecs.BOM_UTF8 if self._before.startswith(codecs.BOM_UTF8) else b""
        self.file.write_bytes(mark + data)


def _running_plugin() -> Requirement:
    """Say how to get this very plugin. A bare name could fetch a stranger's package."""
    # An editable install has two records, and only one says where it came from.
    records = importlib.metadata.distributions(name=_PLUGIN)
    origins = filter(None, (record.read_text("direct_url.json") for record in records))
    if not (place := json.loads(next(origins, "null"))):
        return Requirement(f"{_PLUGIN}[nvidia]>={__version__}")
    url = place["url"]
    if repository := place.get("vcs_info"):
        if os.name == "posix":  # pip 23 takes no repository's URL without a host
            url = url.replace("file:///", "file://localhost/", 1)
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return Requirement(f"{_PLUGIN}[nvidia] @ {url}")


def _is_public(requirement: Requirement) -> bool:
    return bool(requirement.url and not re.match(r"(\w+\+)?file:", requirement.url))


def _spelled(requirement: Requirement) -> str:
    """Spell a requirement as people do, with quotes that TOML need not escape."""
    return re.sub(r" ?@ ", " @ ", str(requirement), count=1).replace('"', "'")
