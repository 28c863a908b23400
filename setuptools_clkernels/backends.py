"""Wraps build back ends, so that only a build which compiles kernels gets the compilers.

A project names one of these objects in `build-system.build-backend`. Each is the real back
end, except that it asks for the compilers of the project's targets before it builds a wheel.
So an editable install and an sdist download no compiler.
"""

from __future__ import annotations

import importlib.metadata
import pkgutil
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from .config import Project, load_project
from .config.requirement import PLUGIN_NAME
from .errors import ClKernelsError


class _Wrapper:
    def __init__(self, name: str) -> None:
        self._name = name  # the real back end, which is imported only when it is used

    def __getattr__(self, hook: str) -> Any:
        return getattr(pkgutil.resolve_name(self._name), hook)

    def get_requires_for_build_wheel(self, config_settings: Any = None) -> list[str]:
        """Return what the real back end needs for a wheel, and the compilers."""
        try:
            project = load_project(Path.cwd())
        except ClKernelsError as error:
            raise SystemExit(f"error: clkernels: {error}") from None
        backend = pkgutil.resolve_name(self._name)
        own = backend.get_requires_for_build_wheel(config_settings)
        return [*own, *compilers_for(project)]


setuptools = _Wrapper("setuptools.build_meta")
setuptools_legacy = _Wrapper("setuptools.build_meta:__legacy__")
hatchling = _Wrapper("hatchling.build")


def compilers_for(project: Project) -> list[str]:
    """Return the packages that the project's targets need on this machine."""
    # The plugin has an extra for each family of targets.
    extras = {target.vendor for target in project.targets}
    packages = []
    for text in importlib.metadata.requires(PLUGIN_NAME) or ():
        requirement = Requirement(text)
        marker = requirement.marker
        if not marker or marker.evaluate({"extra": ""}):
            continue  # the plugin always needs this, so it is installed
        if any(marker.evaluate({"extra": extra}) for extra in extras):
            packages.append(f"{requirement.name}{requirement.specifier}")
    return list(dict.fromkeys(packages))
