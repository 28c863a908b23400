"""Runs the jobs of a build on several cores, and prints their progress."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..errors import ConfigError
from ..messages import say
from ..runtime.pool import in_threads, usable_cores

_SECONDS_BETWEEN_LINES = 10

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def worker_count() -> int:
    """Return how many jobs may run at once: CLKERNELS_JOBS, or the number of usable cores."""
    setting = os.environ.get("CLKERNELS_JOBS", "").strip()
    if not setting:
        return usable_cores()
    if not setting.isdecimal() or int(setting) == 0:
        raise ConfigError(f"CLKERNELS_JOBS must be a whole number from 1, not {setting!r}")
    return int(setting)


def in_parallel(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    label: str = "compiling",
    stop: Callable[[], None] = lambda: None,
) -> list[_Result]:
    """Call `work` on each item as `in_threads` does, and return the results in order.

    Every ten seconds, this prints a line of progress that starts with `label`.
    """
    start = time.monotonic()

    def show_progress(done: int) -> None:
        elapsed = time.monotonic() - start
        say(f"{label}: {done} of {len(items)} after {elapsed:.0f} s")

    return in_threads(
        work,
        items,
        threads=worker_count(),
        show_progress=show_progress,
        interval=_SECONDS_BETWEEN_LINES,
        stop=stop,
    )
