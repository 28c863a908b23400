"""The platform tag of a wheel that has no extension module."""

from __future__ import annotations

import os
import re
import sysconfig

from packaging.tags import platform_tags

from ..config import Settings
from ..messages import warn
from .run import Build


def platform_tag(settings: Settings, built: Build) -> str | None:
    """None where the wheel stays `any`, as offline artifacts do not depend on the OS.

    Warns of a tag that PyPI refuses.
    """
    tag = _chosen(settings, built)
    if tag and tag.startswith("linux_"):
        warn(
            f"the wheel is tagged {tag}, which PyPI refuses; to publish it, leave `host` out "
            "of the targets, or set tool.clkernels.platform-tag"
        )
    return tag


def this_platform() -> str:
    tag = re.sub(r"[-. ]", "_", sysconfig.get_platform())
    # From macOS 11 on, pip knows tags for major versions only.
    return re.sub(r"^macosx_(?!10_)(\d+)_\d+", r"macosx_\1_0", tag)


def _chosen(settings: Settings, built: Build) -> str | None:
    if isinstance(settings.platform_tag, str):
        return settings.platform_tag
    # cibuildwheel refuses `any` wheels.
    in_cibuildwheel = os.environ.get("CIBUILDWHEEL") == "1"
    wanted = settings.platform_tag
    if not (built.has_host_code or in_cibuildwheel if wanted is None else wanted):
        return None
    tag = this_platform()
    if tag.startswith("linux_") and in_cibuildwheel:
        # auditwheel cannot retag a wheel with no library, and PyPI refuses `linux`.
        portable = (t for t in platform_tags() if t.startswith(("manylinux", "musllinux")))
        return os.environ.get("AUDITWHEEL_PLAT") or next(portable, tag)
    return tag
