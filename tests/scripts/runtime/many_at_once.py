"""Loads kernels in 16 threads of each of 8 processes at the same moment."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

from pkg._clkernels import load_kernel, origin
from prelude import answer, value_of


def in_threads(results):
    start = threading.Barrier(16)

    def load(number):
        start.wait()
        kernel = load_kernel("fill", defines={"VALUE": 7 + number % 2})
        return [origin(kernel).format, value_of(kernel)]

    results.put(list(ThreadPoolExecutor(16).map(load, range(16))))


forking = multiprocessing.get_context("fork")
results = forking.Queue()
for _ in range(8):
    forking.Process(target=in_threads, args=[results]).start()
answer([results.get(timeout=120) for _ in range(8)])
