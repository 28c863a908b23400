"""Prints the plugin's messages. They go to standard error, and start with its name."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass


def say(message: str) -> None:
    print(f"clkernels: {message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@dataclass(frozen=True)
class Remarks:
    """What a step has to tell the user. Those of several steps are joined with `+`."""

    warnings: Sequence[str] = ()  # `strict` makes these errors
    notes: Sequence[str] = ()

    def __add__(self, other: Remarks) -> Remarks:
        return Remarks([*self.warnings, *other.warnings], [*self.notes, *other.notes])

    def print(self) -> None:
        for warning in self.warnings:
            warn(warning)
        for note in self.notes:
            say(note)
