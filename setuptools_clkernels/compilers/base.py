"""Defines the interface between the build and the compilers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..config.targets import Target
from ..project.programs import SourceProgram
from ..runtime.store import Artifact, Requirements
from .toolbox import Toolbox


class Compiled(NamedTuple):
    """The result of compiling one program for one target."""

    target: str
    format: str
    code: bytes
    kernels: Sequence[str]
    requires: Requirements
    build_flags: Sequence[str] = ()
    from_driver: bool = False  # whether the vendor's compiler made it, instead of clang
    note: str = ""  # tells the author how the code was made


class Compiler(Protocol):
    """Compiles programs for one family of targets."""

    version: str
    takes_late_defines: bool = False  # whether the loader can write values into its code

    def __init__(self, toolbox: Toolbox) -> None:
        """Find the compiler's tools. Raises MissingToolError if one is not installed."""

    def expand(self, request: Target) -> list[Target]:
        """List the single targets that a name such as `nvidia` or `nvidia:sm_90` stands for."""

    def check(self, target: Target) -> None:
        """Raise MissingToolError if the installed tools do not support this single target."""
        return

    def compile(self, program: SourceProgram, target: Target) -> Compiled:
        """Compile a program for a single target. Return the code and its requirements.

        Several threads call this at once. Raises a subclass of NoArtifact if the compiler
        cannot make code that behaves like a source build.
        """

    def fingerprint(self, program: SourceProgram, target: Target) -> object:
        """Return extra data for the key of the build cache, such as the tools' versions.

        It must cover everything that affects the code, except the program and the target.
        """
        return self.version

    def target_of(self, artifact: Artifact) -> Target:
        """Return the single target for which an artifact from a bundle was compiled."""
        return Target(artifact.target)
