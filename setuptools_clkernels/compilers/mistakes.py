"""Decides whether a program that got no artifact fails the build."""

from __future__ import annotations

from ..project.programs import SourceProgram
from . import amd, nvidia
from .base import MissingToolError
from .clang import mistakes
from .clang.tool import Clang
from .toolbox import Toolbox


def plain_mistake(program: SourceProgram, toolbox: Toolbox) -> str | None:
    """The log of an error that every device would report, or None if one may not."""
    try:
        clang = Clang(toolbox)
    except MissingToolError:
        return None
    return mistakes.plain_mistake(clang, program, [nvidia.DIALECT, amd.dialect("gfx1100")])
