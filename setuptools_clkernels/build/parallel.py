"""Runs the jobs of a build on several cores, and prints their progress."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from ..errors import ConfigError
from ..messages import say
from ..runtime.runner import usable_cores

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
    work: Callable[[_Item], _Result], items: Sequence[_Item], label: str = "compiling"
) -> list[_Result]:
    """Call `work` on each item in a thread pool, and return the results in order.

    The first exception cancels the items that have not started. Every ten seconds, this
    prints a line of progress that starts with `label`.
    """
    pool = ThreadPoolExecutor(worker_count())
    start = time.monotonic()
    try:
        futures = [pool.submit(work, item) for item in items]
        while True:
            done, pending = wait(futures, _SECONDS_BETWEEN_LINES, FIRST_EXCEPTION)
            for future in done:
                future.result()  # raises the exception of a call that failed
            if not pending:
                return [future.result() for future in futures]
            elapsed = time.monotonic() - start
            say(f"{label}: {len(done)} of {len(items)} after {elapsed:.0f} s")
    finally:
        pool.shutdown(cancel_futures=True)
