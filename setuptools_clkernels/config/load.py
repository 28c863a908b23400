"""Reads a project's settings from pyproject.toml and the environment."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..errors import BuildError, ConfigError
from ..pyproject import read_table
from .model import KernelSettings, Settings, TargetName
from .targets import ALL, Target, expand_all
from .validation import convert, key_path

_BOOLEANS = {"1": True, "true": True, "0": False, "false": False}
_MAX_PACKAGES_SHOWN = 10


@dataclass(frozen=True)
class Project:
    """A project's root folder and its validated settings."""

    root: Path
    settings: Settings

    @property
    def targets(self) -> list[Target]:
        """The targets to compile for. If the settings name none, that is all offline ones."""
        named = self.settings.targets
        return expand_all([ALL] if named is None else named)

    @property
    def kernels(self) -> dict[str, KernelSettings]:
        """The declared kernels by name, with each `*` pattern expanded.

        A kernel that is declared by its full name replaces a match of the same name.
        """
        explicit = {}
        patterns = {}
        for name, kernel in self.settings.kernels.items():
            if isinstance(kernel, str):  # the short form: only the path of a source file
                kernel = KernelSettings(sources=(kernel,))
            if "*" in name:
                patterns[name] = kernel
            else:
                explicit[name] = kernel

        matched: dict[str, KernelSettings] = {}
        for pattern, template in patterns.items():
            for name, kernel in self._expand_pattern(pattern, template):
                if name in explicit:
                    continue
                first = matched.setdefault(name, kernel)
                if first != kernel:
                    raise ConfigError(
                        f"tool.clkernels.kernels: two files would both be named {name!r}; "
                        'give their patterns different names, such as "fft_*"'
                    )
        return matched | explicit

    def _expand_pattern(
        self, name: str, template: KernelSettings
    ) -> Iterator[tuple[str, KernelSettings]]:
        """Yield a kernel's name and settings for each file that a `*` declaration matches."""
        where = key_path("tool.clkernels.kernels", name)
        sources = [source.replace("\\", "/") for source in template.sources]
        patterns = [source for source in sources if "*" in source]
        if len(patterns) != 1:
            raise ConfigError(f"{where}: a name with * needs exactly one source with *")
        pattern = patterns[0]
        matches = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
        # A file that is listed beside the pattern is shared code, and not a kernel.
        files = {Path(match) for match in matches} - {Path(source) for source in sources}
        if not files:
            raise ConfigError(f"{where}: no file matches {pattern!r}")
        for file in sorted(files):
            paths = list(sources)
            paths[sources.index(pattern)] = file.as_posix()
            yield name.replace("*", file.stem), replace(template, sources=tuple(paths))

    def fail_if_strict(self, warnings: Sequence[str]) -> None:
        """Raise BuildError if there are warnings and the setting `strict` is on."""
        if warnings and self.settings.strict:
            raise BuildError("\n".join(["strict is on, so these are errors:", *warnings]))

    def choose_package(self, packages: Mapping[str, Path]) -> str:
        """Return the name of the package that gets `_clkernels`, or raise ConfigError.

        `packages` has the folder of each package that goes into the wheel, by import name.
        """
        chosen = self.settings.package
        if chosen:
            if any(name == chosen or _is_subpackage(name, chosen) for name in packages):
                return chosen
            cause = f"tool.clkernels.package is {chosen!r}, which is not in the wheel"
        else:
            # Namespace packages are left out, as other distributions install into them too.
            regular = [n for n, path in packages.items() if (path / "__init__.py").exists()]
            candidates = outermost_packages(regular)
            if len(candidates) == 1:
                return candidates[0]
            cause = "tool.clkernels.package must say which package gets the kernels"
        shown = sorted(packages)[:_MAX_PACKAGES_SHOWN]
        raise ConfigError(
            f"{cause}. The wheel's packages are: {', '.join(shown) or 'none'}."
        )


def load_project(root: Path, targets: str | None = None) -> Project:
    """Read and validate the settings of the project in the folder `root`.

    Environment variables override pyproject.toml. `targets` is the value of `--targets`,
    and overrides both. Raises a ConfigError that lists every problem.
    """
    table = read_table(root)
    if table is None:
        raise ConfigError(
            f"{root / 'pyproject.toml'} does not exist, or has no [tool.clkernels] table. "
            "Run `clkernels init` in the project's root to add one."
        )
    return project_from(table, root, targets)


def project_from(table: object, root: Path, targets: str | None = None) -> Project:
    """Return the project that a `[tool.clkernels]` table describes. See `load_project`."""
    problems: list[str] = []
    settings = convert(table, Settings, "tool.clkernels", problems)
    overrides = _read_overrides(targets, problems)
    if problems:
        raise ConfigError("\n  ".join(["the settings are not valid:", *problems]))
    return Project(root.resolve(), replace(settings, **overrides))


def split_names(text: str) -> list[str]:
    """Split a list of names that are separated by commas or white space."""
    return text.replace(",", " ").split()


def allows_python_before_310(requires_python: str | None) -> bool:
    """Tell whether a `requires-python` value allows any Python 3 before 3.10."""
    try:
        allowed = SpecifierSet(requires_python or ">=3.10")
    except InvalidSpecifier:
        return False  # the build back end reports this mistake
    return any(
        f"3.{minor}.0" in allowed or f"3.{minor}.99" in allowed for minor in range(10)
    )


def _read_overrides(targets: str | None, problems: list[str]) -> dict[str, Any]:
    """Return the settings that environment variables and `--targets` override.

    A message for each value that is not valid is appended to `problems`.
    """
    overrides: dict[str, Any] = {}
    if bundles := os.environ.get("CLKERNELS_BUNDLES", "").strip():
        overrides["bundles"] = tuple(pattern.strip() for pattern in bundles.split(","))

    where = "--targets"
    if targets is None:
        where = "CLKERNELS_TARGETS"
        targets = os.environ.get(where, "").strip() or None
    if targets is not None and targets.lower() == "none":
        overrides["targets"] = ()
        # Packagers use `none`, and do not want code that someone else compiled either.
        overrides["bundles"] = ()
    elif targets is not None:
        names = split_names(targets)
        overrides["targets"] = convert(names, tuple[TargetName, ...], where, problems)

    strict = os.environ.get("CLKERNELS_STRICT", "").strip().lower()
    if strict in _BOOLEANS:
        overrides["strict"] = _BOOLEANS[strict]
    elif strict:
        problems.append(f"CLKERNELS_STRICT must be 1 or 0, not {strict!r}")
    return overrides


def outermost_packages(names: Collection[str]) -> list[str]:
    """List the packages that are not inside another of these."""
    return [n for n in names if not any(_is_subpackage(n, other) for other in names)]


def _is_subpackage(name: str, parent: str) -> bool:
    return name.startswith(f"{parent}.")
