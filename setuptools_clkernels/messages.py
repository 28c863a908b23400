"""Prints the plugin's messages. They go to standard error, and start with its name."""

from __future__ import annotations

import sys


def say(message: str) -> None:
    print(f"clkernels: {message}", file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")
