"""Edits pyproject.toml for `clkernels init`, keeping the file's comments and layout."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any

import tomlkit
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from .. import __version__
from ..errors import ConfigError
from .load import allows_python_before_310
from .requirement import PLUGIN_NAME, format_requirement, has_public_url, running_plugin

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class Pyproject:
    """A project's pyproject.toml, open for editing. Only `save` writes to the file."""

    def __init__(self, root: Path) -> None:
        if not any((root / name).exists() for name in _PROJECT_FILES):
            raise ConfigError(
                f"{root} has no pyproject.toml or setup.py; run this in a project's root"
            )
        self.file = root / "pyproject.toml"
        self.changes: list[str] = []  # sentences that tell the user about the edits
        self._original_bytes = self.file.read_bytes() if self.file.exists() else b""
        try:
            text = self._original_bytes.decode("utf-8-sig")
            self._original_text = text.replace("\r\n", "\n")
            self.document: Any = tomlkit.parse(self._original_text)
        except (ValueError, TOMLKitError) as error:
            raise ConfigError(f"{self.file} is not valid UTF-8 TOML: {error}") from None

    def setting(self, *keys: str) -> Any:
        """Return the value at a path of keys such as ("project", "name"), or None."""
        value = self.document
        for key in keys:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    @property
    def backend(self) -> str:
        """The project's build back end. The default is setuptools."""
        return str(self.setting("build-system", "build-backend") or "setuptools")

    def set_package(self, package: str) -> None:
        """Set `tool.clkernels.package`, unless it is already set."""
        if self.setting("tool", "clkernels", "package") is None:
            self.add_table(("tool", "clkernels"), {"package": package})
            self.changes.append(f"Set tool.clkernels.package to {package}.")

    def require_plugin(self) -> None:
        """Add the running plugin to the build requirements, or update the existing entry."""
        current = running_plugin()
        listed = self._plugin_requirements()
        if not listed:
            self._add_requirement(current)
        for position, earlier in listed.items():
            self._update_requirement(position, earlier, current)

    def unrequire_plugin(self) -> None:
        """Remove the plugin from the build requirements."""
        for position in reversed(self._plugin_requirements()):
            del self.setting("build-system", "requires")[position]
            self.changes.append("Removed the plugin from build-system.requires.")

    def add_table(self, keys: tuple[str, ...], settings: dict[str, Any]) -> None:
        """Put `settings` into the table at a path of keys, creating the table if necessary."""
        *parent_keys, last_key = keys
        parent = self.document
        for key in parent_keys:
            parent = parent.setdefault(key, tomlkit.table(is_super_table=True))
        table = parent.setdefault(last_key, tomlkit.table())
        table.update(settings)

    def save(self) -> None:
        """Write the file if it has changed, keeping its line endings and byte order mark."""
        text = tomlkit.dumps(self.document)
        if text == self._original_text:
            return
        if b"\r\n" in self._original_bytes:
            text = text.replace("\n", "\r\n")
        data = text.encode()
        if self._original_bytes.startswith(codecs.BOM_UTF8):
            data = codecs.BOM_UTF8 + data
        self.file.write_bytes(data)

    def _add_requirement(self, plugin: Requirement) -> None:
        supports_old_python = allows_python_before_310(
            self.setting("project", "requires-python")
        )
        if supports_old_python and self.backend.startswith("setuptools"):
            # Without this marker, pip could not build the sdist on those older Pythons.
            plugin.marker = Marker("python_version >= '3.10'")
        text = format_requirement(plugin)
        build_system = self.document.setdefault("build-system", tomlkit.table())
        requires = build_system.setdefault("requires", ["setuptools>=77"])
        requires.append(text)
        self.changes.append(f"Added to build-system.requires: {text}")
        if not plugin.url:
            self.changes.append(
                "Unless your package index has this plugin, replace that requirement with "
                "the plugin's URL. Otherwise pip would install any package of that name."
            )

    def _update_requirement(
        self, position: int, earlier: Requirement, current: Requirement
    ) -> None:
        """Replace the build requirement `earlier` by `current`, keeping its extras and marker.

        A public URL is never replaced by a local one. The user gets advice instead.
        """
        if earlier.url == current.url and earlier.specifier == current.specifier:
            return
        if has_public_url(earlier) and not has_public_url(current):
            self.changes.append(
                f"build-system.requires has {earlier}, so that release builds your wheels. "
                f"To use {__version__}, write the URL of its commit there: @ git+URL@COMMIT"
            )
            return
        current.extras = earlier.extras
        current.marker = earlier.marker
        text = format_requirement(current)
        self.setting("build-system", "requires")[position] = text
        self.changes.append(f"Updated the plugin in build-system.requires: {text}")

    def _plugin_requirements(self) -> dict[int, Requirement]:
        """Return the build requirements that name the plugin, by their position in the list."""
        listed = self.setting("build-system", "requires") or []
        if not isinstance(listed, list) or not all(isinstance(x, str) for x in listed):
            raise ConfigError("build-system.requires must be a list of strings")
        by_position = {}
        for position, text in enumerate(listed):
            try:
                requirement = Requirement(text)
            except InvalidRequirement as error:
                raise ConfigError(f"build-system.requires is not valid: {error}") from None
            if canonicalize_name(requirement.name) == PLUGIN_NAME:
                by_position[position] = requirement
        return by_position
