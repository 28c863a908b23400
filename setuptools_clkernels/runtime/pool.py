"""Runs jobs in several threads, for `warm` and for the plugin's build."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def usable_cores() -> int:
    """Count the cores that this process may use, up to 32."""
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), 32)
    return min(os.cpu_count() or 1, 32)


def in_threads(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    threads: int,
    show_progress: Callable[[int], None],
    interval: float,
    stop: Callable[[], None],
) -> list[_Result]:
    """Call `work` on each item, and return the results in order.

    Every `interval` seconds, `show_progress` gets the number of finished items. An exception
    or Ctrl-C cancels the items that have not started, and calls `stop` to end the others.
    """
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            while True:
                done, pending = wait(futures, interval, FIRST_EXCEPTION)
                for future in done:
                    future.result()  # raises the exception of a call that failed
                if not pending:
                    return [future.result() for future in futures]
                show_progress(len(done))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()
            raise
