"""Lists and checks the files of an sdist, and chooses the platform tag of a pure wheel."""

from __future__ import annotations

import os
import re
import sysconfig
from collections.abc import Collection, Iterator
from pathlib import Path

from packaging.tags import platform_tags

from ..config import Settings
from ..messages import Remarks, warn
from ..project.inputs import Inputs
from ..pyproject import read_build_requirements

_LOCAL_REQUIREMENT = re.compile(
    r"""
    ^[^;@]* @ \s*          # the name, and the @ before the URL
    ( (\w+\+)?file:        # a file: URL, or git+file:
    | [./\\]               # a relative or an absolute path
    | [a-z]:[/\\]          # a path with a Windows drive
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MACOS_11_OR_LATER = re.compile(r"^macosx_(?!10_)(?P<major>\d+)_\d+")
_USELESS_BY_PLATFORM = {
    # Apple's driver takes only source, and all our code needs 64-bit addresses.
    r"macosx_.*|win32|.*linux.*_(i686|armv7l)": {"nvidia", "amd", "intel", "spirv"},
    # Intel has no GPU driver for Arm, and AMD has none for Windows on Arm.
    r".*linux.*_aarch64": {"intel"},
    r"win_arm64": {"amd", "intel"},
}


def sdist_files(inputs: Inputs) -> list[str]:
    """Return the files that the sdist needs so that the kernels can be built from it.

    This also warns about anything that would stop others from building the sdist. If
    `strict` is on, it raises BuildError instead.
    """
    problems = list(_sdist_problems(inputs))
    inputs.project.fail_if_strict(problems)
    for problem in problems:
        warn(problem)
    return [path for path in inputs.files if not _is_outside_project(path)]


def platform_tag(
    settings: Settings, vendors: Collection[str]
) -> tuple[str | None, Remarks]:
    """Return the platform tag for a wheel with code for `vendors`, and any warning about it.

    The tag is None if the wheel can keep the tag `any`.
    """
    tag = requested_tag(settings, vendors)
    if tag and tag.startswith("linux_"):
        warning = (
            f"the wheel is tagged {tag}, which PyPI refuses; to publish it, leave `host` "
            "out of the targets, or set tool.clkernels.platform-tag"
        )
        return tag, Remarks([warning])
    return tag, Remarks()


def useless_families(platform: str | None) -> set[str]:
    """Return the families of targets whose code no user of a wheel with this tag can run.

    As in a wheel's name, `platform` may be several tags that are joined by dots.
    """
    return set.intersection(*map(_useless_on, (platform or "any").split(".")))


def _useless_on(platform: str) -> set[str]:
    for pattern, families in _USELESS_BY_PLATFORM.items():
        if re.fullmatch(pattern, platform):
            return families
    return set()


def this_platform() -> str:
    """Return the wheel tag of this machine's platform, such as `linux_x86_64`."""
    tag = re.sub(r"[-. ]", "_", sysconfig.get_platform())
    # For macOS 11 and later, pip accepts only tags whose minor version is 0.
    return _MACOS_11_OR_LATER.sub(r"macosx_\g<major>_0", tag)


def _sdist_problems(inputs: Inputs) -> Iterator[str]:
    """Yield a message for each reason why the sdist would not build on another machine."""
    for requirement in read_build_requirements(inputs.project.root):
        if _LOCAL_REQUIREMENT.search(requirement):
            yield (
                f"build-system.requires has {requirement!r}, which only this machine has; "
                "replace it with a public URL before you publish the sdist"
            )
    for path in inputs.files:
        if _is_outside_project(path):
            yield (
                f"{path} is outside the project, so the sdist cannot include it; "
                "move it into the project"
            )
    for declared in inputs.declared.values():
        for path, real_path in declared.links.items():
            if real_path:
                yield (
                    f"{path} goes through a symbolic link, and an sdist keeps none; "
                    f"name {real_path} directly"
                )


def _is_outside_project(path: str) -> bool:
    return path.startswith("../") or Path(path).is_absolute()


def requested_tag(settings: Settings, vendors: Collection[str]) -> str | None:
    """Return the tag that the settings, cibuildwheel or code for `vendors` ask for, if any."""
    if isinstance(settings.platform_tag, str):
        return settings.platform_tag
    in_cibuildwheel = os.environ.get("CIBUILDWHEEL") == "1"
    needs_tag = settings.platform_tag
    if needs_tag is None:
        # `host` code runs on one platform only, and cibuildwheel refuses `any` wheels.
        needs_tag = "host" in vendors or in_cibuildwheel
    if not needs_tag:
        return None
    tag = this_platform()
    if tag.startswith("linux_") and in_cibuildwheel:
        # PyPI refuses `linux` tags, and auditwheel cannot retag a wheel that has no library.
        return _portable_linux_tag() or tag
    return tag


def _portable_linux_tag() -> str | None:
    """Return this machine's manylinux or musllinux tag, if it has one."""
    if policy := os.environ.get("AUDITWHEEL_PLAT"):
        return policy
    for tag in platform_tags():
        if tag.startswith(("manylinux", "musllinux")):
            return tag
    return None
