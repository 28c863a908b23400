"""Prints the plugin's messages and warnings, and collects them during a build."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass


def say(message: str) -> None:
    """Print a message to standard error, after the plugin's name."""
    print(f"clkernels: {message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Print a warning to standard error."""
    say(f"warning: {message}")


@dataclass(frozen=True)
class Remarks:
    """The warnings and notes of a build step. Use `+` to join the remarks of two steps."""

    warnings: Sequence[str] = ()  # the setting `strict` turns these into errors
    notes: Sequence[str] = ()

    def __add__(self, other: Remarks) -> Remarks:
        return Remarks([*self.warnings, *other.warnings], [*self.notes, *other.notes])

    def print(self) -> None:
        """Print the warnings, and then the notes, to standard error."""
        for warning in self.warnings:
            warn(warning)
        for note in self.notes:
            say(note)
