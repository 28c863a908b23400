"""Checks an sdist, and chooses the platform tag of a wheel that has no extension module."""

from __future__ import annotations

import os
import re
import sysconfig
from collections.abc import Collection
from pathlib import Path

from packaging.tags import platform_tags

from ..config import Settings
from ..messages import Remarks, warn
from ..project.inputs import Inputs
from ..pyproject import read_build_requirements


def sdist_files(inputs: Inputs) -> list[str]:
    """List the files that the sdist needs, and warn of what would keep others from building it.

    Under `strict`, it raises BuildError for that instead.
    """
    outside = [p for p in inputs.files if p.startswith("../") or Path(p).is_absolute()]
    problems = [
        f"build-system.requires has {requirement!r}, which only this machine has; "
        "give a public URL there before you publish the sdist"
        for requirement in read_build_requirements(inputs.project.root)
        if re.search(r"(?i)^[^;@]*@\s*((\w+\+)?file:|[./\\]|[a-z]:[/\\])", requirement)
    ]
    problems += (
        f"{path} is outside the project, so the sdist lacks it; move it inside"
        for path in outside
    )
    problems += (
        f"{path} goes through a link, and an sdist keeps none; name {real_path} directly"
        for declared in inputs.declared.values()
        for path, real_path in declared.links.items()
        if real_path
    )
    inputs.project.fail_if_strict(problems)
    for problem in problems:
        warn(problem)
    return [path for path in inputs.files if path not in outside]


def platform_tag(
    settings: Settings, vendors: Collection[str]
) -> tuple[str | None, Remarks]:
    """Return the tag of a wheel with code for `vendors`, or None if it stays `any`."""
    tag = _chosen_tag(settings, vendors)
    if not (tag and tag.startswith("linux_")):
        return tag, Remarks()
    warning = (
        f"the wheel is tagged {tag}, which PyPI refuses; to publish it, leave `host` out "
        "of the targets, or set tool.clkernels.platform-tag"
    )
    return tag, Remarks([warning])


def this_platform() -> str:
    tag = re.sub(r"[-. ]", "_", sysconfig.get_platform())
    # From macOS 11 on, pip knows tags for major versions only.
    return re.sub(r"^macosx_(?!10_)(\d+)_\d+", r"macosx_\1_0", tag)


def _chosen_tag(settings: Settings, vendors: Collection[str]) -> str | None:
    if isinstance(settings.platform_tag, str):
        return settings.platform_tag
    # cibuildwheel refuses `any` wheels.
    in_cibuildwheel = os.environ.get("CIBUILDWHEEL") == "1"
    wanted = settings.platform_tag
    if wanted is None:
        wanted = "host" in vendors or in_cibuildwheel
    if not wanted:
        return None
    tag = this_platform()
    if tag.startswith("linux_") and in_cibuildwheel:
        # auditwheel cannot retag a wheel with no library, and PyPI refuses `linux`.
        portable = (t for t in platform_tags() if t.startswith(("manylinux", "musllinux")))
        return os.environ.get("AUDITWHEEL_PLAT") or next(portable, tag)
    return tag
