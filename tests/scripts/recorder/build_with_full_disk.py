"""Builds a program while the recorder's log is on a full disk."""

import os
from pathlib import Path

import pyopencl as cl

log_folder = Path(os.environ["PYTHONPATH"].split(os.pathsep)[0])
(log,) = log_folder.glob("*.jsonl")
saved_log = log.rename(f"{log}.kept")
log.symlink_to("/dev/full")
cl.Program(cl.create_some_context(False), "kernel void two() {}").build()
saved_log.rename(log)
