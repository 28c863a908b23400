"""Adds to a pyproject.toml what the plugin needs, keeping its comments and layout."""

from __future__ import annotations

import codecs
import importlib.metadata
import json
import re
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import canonicalize_name
from tomlkit.exceptions import TOMLKitError

from ..errors import ConfigError

_PLUGIN = "setuptools-clkernels"
_NOT_SHIPPED = re.compile(
    r"tests?|testing|docs?|examples?|benchmarks?|scripts?|tools|build"
)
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

    def _get(self, *keys: str) -> Any:
        value = self.document
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def find_package(self, asked: str | None) -> tuple[str, Path]:
        """The import name of the package that gets the kernels, and its folder."""
        name = self._get("tool", "clkernels", "package") or asked
        if asked and asked != name:
            raise ConfigError(f"tool.clkernels.package is already {name}, not {asked}")
        if name:
            return name, self._folder_of(name)
        files = (
            f for parent in self._parents()[::-1] for f in parent.glob("*/__init__.py")
        )
        found = {
            f.parent.name: f.parent
            for f in files
            if not _NOT_SHIPPED.fullmatch(f.parent.name)
        }
        project = canonicalize_name(self._get("project", "name") or "")
        found = {n: f for n, f in found.items() if canonicalize_name(n) == project} or found
        if len(found) != 1:
            raise ConfigError(
                "say which package gets the kernels, with --package NAME "
                f"(found: {', '.join(sorted(found)) or 'none'})"
            )
        return found.popitem()

    def _parents(self) -> list[Path]:
        """The folders that top-level packages may be in, likeliest first."""
        hatch = self._get("tool", "hatch", "build", "targets", "wheel", "packages") or ()
        parents = [
            self._get("tool", "setuptools", "package-dir", ""),
            *(self._get("tool", "setuptools", "packages", "find", "where") or ()),
            *(Path(package).parent for package in hatch),
        ]
        return [Path(parent) for parent in (*parents, "src", ".") if parent]

    def _folder_of(self, name: str) -> Path:
        top, *inner = name.split(".")
        mapped = self._get("tool", "setuptools", "package-dir", top)
        tops = [Path(mapped)] if mapped else [parent / top for parent in self._parents()]
        # setup.py can put it anywhere, and is not run here.
        others = sorted(Path().glob(f"[!.]*/{top}/__init__.py"))
        others = [file for file in others if not _NOT_SHIPPED.fullmatch(file.parts[0])]
        tops += [others[0].parent] if len(others) == 1 else []
        for folder in (folder.joinpath(*inner) for folder in tops):
            if folder.is_dir():
                return folder
        raise ConfigError(
            f"no folder of the package {name} was found; if it exists, give its parent "
            "as `where` in [tool.setuptools.packages.find]"
        )

    def complete(self, package: str, folder: Path) -> list[str]:
        """Add what is missing, and say what that was."""
        changes = []
        requires = self._get("build-system", "requires")
        if requires is not None and not (
            isinstance(requires, list) and all(isinstance(item, str) for item in requires)
        ):
            raise ConfigError("build-system.requires must be a list of strings")
        if not any(_is_the_plugin(requirement) for requirement in requires or ()):
            if requires is None:
                table = self.document.setdefault("build-system", tomlkit.table())
                requires = table.setdefault("requires", ["setuptools>=77"])
            requires.append(own_requirement())
            changes.append(f"Added to build-system.requires: {own_requirement()}")
            if " @ " not in own_requirement():
                changes.append(
                    "Replace that by the plugin's URL, unless your index has our plugin "
                    "under that name: pip would take any package that has it."
                )
        backend = self._get("build-system", "build-backend") or "setuptools"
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
            if self._get(*keys) is None:
                self._add_table(keys, settings)
                changes.append(f"Added [{'.'.join(keys)}].")
        if self._get("tool", "clkernels", "package") is None:
            self._add_table(("tool", "clkernels"), {"package": package})
            changes.append(f"Set tool.clkernels.package to {package}.")
        uses_uv = (self.root / "uv.lock").exists() or self._get("tool", "uv") is not None
        if uses_uv and self._get("tool", "uv", "cache-keys") is None:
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
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0]) == _PLUGIN


def own_requirement() -> str:
    """How to get this very plugin. A bare name could fetch a stranger's package."""
    # An editable install has two records, and only one says where it came from.
    records = importlib.metadata.distributions(name=_PLUGIN)
    origins = filter(None, (record.read_text("direct_url.json") for record in records))
    if not (place := json.loads(next(origins, "null"))):
        return f"{_PLUGIN}[nvidia]>={importlib.metadata.version(_PLUGIN)}"
    url = place["url"]
    if repository := place.get("vcs_info"):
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
