"""Does a build's work on the cores that it may use, and shows its progress."""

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
_In = TypeVar("_In")
_Out = TypeVar("_Out")


def worker_count() -> int:
    asked = os.environ.get("CLKERNELS_JOBS", "").strip()
    if asked and not (asked.isdecimal() and int(asked)):
        raise ConfigError(f"CLKERNELS_JOBS must be a whole number from 1, not {asked!r}")
    return int(asked or usable_cores())


def in_parallel(
    work: Callable[[_In], _Out], items: Sequence[_In], label: str = "compiling"
) -> list[_Out]:
    """Return `work` of each item, in order. Long work prints a line of progress now and then."""
    pool, start = ThreadPoolExecutor(worker_count()), time.monotonic()
    try:
        futures = [pool.submit(work, item) for item in items]
        while True:
            done, pending = wait(futures, _SECONDS_BETWEEN_LINES, FIRST_EXCEPTION)
            for future in done:
                future.result()  # the first error ends all the work
            if not pending:
                return [future.result() for future in futures]
            say(
                f"{label}: {len(done)} of {len(items)} after {time.monotonic() - start:.0f} s"
            )
    finally:
        pool.shutdown(cancel_futures=True)
