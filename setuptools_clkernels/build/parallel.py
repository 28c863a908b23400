"""Does a build's work on all cores, with a progress bar on a terminal."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from ..errors import ConfigError
from ..runtime.children import usable_cores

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
    pool = ThreadPoolExecutor(worker_count())
    try:
        results = pool.map(work, items)
        # disable=None: only on a terminal.
        return list(tqdm(results, label, len(items), leave=False, disable=None, delay=1))
    finally:
        pool.shutdown(cancel_futures=True)
