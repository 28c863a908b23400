"""Reads two files in the home folder, and writes into each place where a cache may be."""

import os
import tempfile
from pathlib import Path

import platformdirs
import pyopencl as cl

home = Path.home()
print("SEES", (home / "data/input").read_text(), (home / ".settings").read_text())

device_name = cl.create_some_context(False).devices[0].name
folders = [
    platformdirs.user_cache_dir(),
    platformdirs.user_data_dir(),
    tempfile.gettempdir(),
    home / ".tuner",
    home / ".cache",
    os.environ["MY_CACHE_DIR"],
]
for folder in folders:
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "choice").write_text(device_name)
(home / ".settings").write_text("changed")
