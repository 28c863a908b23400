"""Adds to a pyproject.toml what the plugin needs, keeping its comments and layout."""

from __future__ import annotations

import codecs
import importlib.metadata
import json
import os
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from ..errors import ConfigError
from .python_versions import allows_older

_PLUGIN = "setuptools-clkernels"
RECORDINGS = "clkernels-recorded"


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

    def setting(self, *keys: str) -> Any:
        """The value under these keys, or None."""
        value = self.document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def complete(self, package: str, folder: Path) -> list[str]:
        """Add what is missing, and say what that was."""
        changes = []
        backend = self.setting("build-system", "build-backend") or "setuptools"
        pythons = self.setting("project", "requires-python")
        requires = self.setting("build-system", "requires")
        if requires is not None and not (
            isinstance(requires, list) and all(isinstance(item, str) for item in requires)
        ):
            raise ConfigError("build-system.requires must be a list of strings")
        if not any(_is_the_plugin(requirement) for requirement in requires or ()):
            if requires is None:
                table = self.document.setdefault("build-system", tomlkit.table())
                requires = table.setdefault("requires", ["setuptools>=77"])
            requirement = own_requirement()
            # Else pip could not build the sdist on the older Pythons that it supports.
            if backend.startswith("setuptools") and allows_older(pythons):
                requirement += " ; python_version >= '3.10'"
            requires.append(requirement)
            changes.append(f"Added to build-system.requires: {requires[-1]}")
            if " @ " not in own_requirement():
                changes.append(
                    "Replace that by the plugin's URL, unless your index has our plugin "
                    "under that name: pip would take any package that has it."
                )
        wanted: dict[tuple[str, ...], dict[str, Any]] = {
            ("tool", "clkernels"): {"package": package}
        }
        if backend.startswith("hatchling"):
            wanted["tool", "hatch", "build", "hooks", "clkernels"] = {}
        elif not backend.startswith("setuptools") and changes:
            changes.append(
                f"{backend} has no hook for us: have it run `clkernels build --into`."
            )
        for keys, settings in wanted.items():
            if self.setting(*keys) is None:
                self._add_table(keys, settings)
                changes.append(f"Added [{'.'.join(keys)}].")
        if self.setting("tool", "clkernels", "package") is None:
            self._add_table(("tool", "clkernels"), {"package": package})
            changes.append(f"Set tool.clkernels.package to {package}.")
        uses_uv = (self.root / "uv.lock").exists() or self.setting("tool", "uv") is not None
        if uses_uv and self.setting("tool", "uv", "cache-keys") is None:
            self._add_table(("tool", "uv"), {"cache-keys": _cache_keys(folder)})
            changes.append(
                "Added tool.uv.cache-keys, so that uv rebuilds when a kernel changes."
            )
        return changes

    def _add_table(self, keys: tuple[str, ...], settings: dict[str, Any]) -> None:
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


def _is_the_plugin(requirement: str) -> bool:
    try:
        return canonicalize_name(Requirement(requirement).name) == _PLUGIN
    except InvalidRequirement as error:
        raise ConfigError(f"build-system.requires is not valid: {error}") from None


def own_requirement() -> str:
    """How to get this very plugin. A bare name could fetch a stranger's package."""
    # An editable install has two records, and only one says where it came from.
    records = importlib.metadata.distributions(name=_PLUGIN)
    origins = filter(None, (record.read_text("direct_url.json") for record in records))
    if not (place := json.loads(next(origins, "null"))):
        return f"{_PLUGIN}[nvidia]>={importlib.metadata.version(_PLUGIN)}"
    url = place["url"]
    if repository := place.get("vcs_info"):
        if os.name == "posix":  # pip 23 takes no repository's URL without a host
            url = url.replace("file:///", "file://localhost/", 1)
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return f"{_PLUGIN}[nvidia] @ {url}"


def _cache_keys(package: Path) -> Any:
    """Setting any replaces uv's own, which are the first three."""
    files = ["pyproject.toml", "setup.py", "setup.cfg", f"{RECORDINGS}/*.json"]
    files += [f"{folder}/**/*.{{cl,h}}" for folder in (package.as_posix(), "cl")]
    keys = [f"{{ file = {json.dumps(pattern)} }}" for pattern in files]
    # So that `git clean` is followed by a build.
    keys.append(f"{{ dir = {json.dumps(f'{package.as_posix()}/_clkernels/.built')} }}")
    return tomlkit.array("[\n" + "".join(f"  {key},\n" for key in keys) + "]")
