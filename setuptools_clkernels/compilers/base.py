"""Defines what the build asks of a compiler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..config.targets import Target
from ..project.programs import SourceProgram
from ..runtime.store import Artifact, Requirements
from .toolbox import Toolbox


class Compiled(NamedTuple):
    target: str
    format: str
    code: bytes
    kernels: Sequence[str]
    requires: Requirements
    build_flags: Sequence[str] = ()
    from_driver: bool = False  # the vendor's own compiler made it, and not clang
    note: str = ""  # for the author, on how it was made


class Compiler(Protocol):
    """Compiles programs for one family of targets."""

    version: str
    takes_late_defines: bool = False  # whether the loader can write values into its code

    def __init__(self, toolbox: Toolbox) -> None:
        """Find the tools. Raises MissingToolError if one is absent."""

    def expand(self, request: Target) -> list[Target]:
        """List the single targets that `nvidia`, or `nvidia:sm_90`, stands for."""

    def check(self, target: Target) -> None:
        """Raise MissingToolError if the installed tools do not know a single target."""
        return

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Make the code for one single target, with what it requires of a device.

        It is called from several threads. Raises a kind of NoArtifact where there can
        be no code that means what a source build does.
        """

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        """Return all else that a result depends on, besides the program's key and target."""
        return self.version

    def target_of(self, artifact: Artifact) -> Target:
        """Name the single target that would make an artifact that a bundle has."""
        return Target(artifact.target)
