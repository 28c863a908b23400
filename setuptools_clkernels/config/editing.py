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
from .targets import ALL

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"  # as pip has it
# For each back end, our wrapper that asks for compilers only when a wheel is built.
_WRAPPERS = {
    "setuptools.build_meta": "setuptools_clkernels.backends:setuptools",
    _DEFAULT_BACKEND: "setuptools_clkernels.backends:setuptools_legacy",
    "hatchling.build": "setuptools_clkernels.backends:hatchling",
}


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
        """The project's build back end. If that is our wrapper, the back end inside it."""
        named = str(self.setting("build-system", "build-backend") or _DEFAULT_BACKEND)
        wrapped = {wrapper: backend for backend, wrapper in _WRAPPERS.items()}
        return wrapped.get(named, named)

    def set_targets(self) -> None:
        """Set `tool.clkernels.targets` to all vendors, unless it is already set."""
        if self.setting("tool", "clkernels", "targets") is None:
            self.add_table(("tool", "clkernels"), {"targets": [ALL]})
            self.changes.append(
                f"Set tool.clkernels.targets to {ALL}: NVIDIA, AMD and Intel."
            )

    def set_package(self, package: str) -> None:
        """Set `tool.clkernels.package`, unless it is already set."""
        if self.setting("tool", "clkernels", "package") is None:
            self.add_table(("tool", "clkernels"), {"package": package})
            self.changes.append(f"Set tool.clkernels.package to {package}.")

    def require_plugin(self) -> bool:
        """Add the running plugin to the build requirements, or update the existing entry.

        The compilers come from our wrapper of the back end. If that cannot be used, they
        come with the requirement, as its extra `all`. Returns False if the existing entry
        must stay, so that another release builds the wheels.
        """
        current = running_plugin()
        listed = self._plugin_requirements()
        for earlier in listed.values():
            if _must_stay(earlier, current):
                self.changes.append(
                    f"build-system.requires has {earlier}, so that release builds your "
                    f"wheels. To use {__version__}, install it from its public URL, as "
                    "git+URL@COMMIT, and run this command again."
                )
                return False
        markers = [earlier.marker for earlier in listed.values()]
        current.marker = markers[0] if markers else self._marker_for_old_pythons()
        # Where a marker leaves the plugin out, a wrapper from it could not be imported.
        if self.backend in _WRAPPERS and not current.marker:
            self._set_backend(_WRAPPERS[self.backend])
        else:
            current.extras = {ALL}
        if not listed:
            self._add_requirement(current)
        for position, earlier in listed.items():
            current.marker = earlier.marker
            if earlier != current:
                text = format_requirement(current)
                self.setting("build-system", "requires")[position] = text
                self.changes.append(f"Updated the plugin in build-system.requires: {text}")
        return True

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

    def _set_backend(self, name: str) -> None:
        if self.setting("build-system", "build-backend") != name:
            self.add_table(("build-system",), {"build-backend": name})
            self.changes.append(f"Set build-system.build-backend to {name}.")

    def _marker_for_old_pythons(self) -> Marker | None:
        """Return a marker that lets pip build the sdist on a Python too old for the plugin."""
        supports_old_python = allows_python_before_310(
            self.setting("project", "requires-python")
        )
        if supports_old_python and self.backend.startswith("setuptools"):
            return Marker("python_version >= '3.10'")
        return None

    def _add_requirement(self, plugin: Requirement) -> None:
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


def _must_stay(earlier: Requirement, current: Requirement) -> bool:
    """Tell whether `earlier` has a public URL, which a local one must never replace."""
    return has_public_url(earlier) and not has_public_url(current)
