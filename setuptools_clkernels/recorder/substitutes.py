"""Builds something for a program that the local driver refuses, and a profile's would not.

The command can then go on to its other programs. Like the watcher, this may import only
`runtime`, the standard library and pyopencl.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from ..runtime import driver
from ..runtime.driver import describe
from ..runtime.options import Options

_OF_A_VENDOR = r"(?<!\S)-cl-(?:nv|intel)-\S*"


def local_options(options: Any) -> Any:
    """Leave out what only the profile's driver takes: its own options, and needless quotes."""
    if isinstance(options, str | bytes):  # pyopencl takes the quotes out of these
        return re.sub(_OF_A_VENDOR, "", os.fsdecode(options))
    text = re.sub(_OF_A_VENDOR, "", " ".join(map(os.fsdecode, options)))
    return [re.sub(r'(?<!\S)(-I\s*)"([^\s"]+)"', r"\1\2", text)]


def build_as_written(context: cl.Context, text: str, options: Options) -> cl.Program | None:
    """Build a text that has its headers written in, without the other vendor's options."""
    flags = [flag for flag in options.flags if not re.match(_OF_A_VENDOR, flag)]
    with contextlib.suppress(cl.Error):
        return driver.build_source(context, text, options._replace(flags=tuple(flags)))
    return None


def build_empty(
    context: cl.Context, text: str, options: Options, settings: Mapping[str, Any]
) -> cl.Program | None:
    """Build kernels with the same arguments and no body, if the profile's driver takes `text`."""
    # The command's Python may lack clang, so the recorder's is asked.
    answer = subprocess.run(
        [settings["python"], "-m", "setuptools_clkernels.compilers.questions.kernels"],
        input=json.dumps([text, options, describe(context.devices[0]).driver]).encode(),
        env={**os.environ, "PYTHONPATH": settings["python_path"]},
        capture_output=True,
        check=False,
    )
    with contextlib.suppress(cl.Error):
        if not answer.returncode:
            return driver.build_source(context, answer.stdout.decode(), Options())
    return None
