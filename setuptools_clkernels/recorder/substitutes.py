"""Builds a substitute for a program that only the profile's driver would accept.

With a substitute, the command can go on to its other programs. This module runs in the
command's Python, so it may import only `runtime`, the standard library and pyopencl.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
from typing import Any

import pyopencl as cl

from ..runtime import driver
from ..runtime.driver import describe
from ..runtime.options import Options
from .settings import WatcherSettings

_VENDOR_OPTION = re.compile(r"(?<!\S)-cl-(?:nv|intel)-\S*")
# An option such as -I "folder", whose folder has no space and so needs no quotes.
_NEEDLESSLY_QUOTED_FOLDER = re.compile(r'(?<!\S)(-I\s*)"([^\s"]+)"')
_EMPTY_KERNELS_MODULE = "setuptools_clkernels.compilers.questions.kernels"


def local_options(options: Any) -> Any:
    """Remove vendor options and needless quotes, which the local driver may refuse.

    `options` is an argument of `Program.build`: a string, or a sequence of strings.
    """
    if isinstance(options, str | bytes):
        # pyopencl itself removes the quotes from a single string.
        return _VENDOR_OPTION.sub("", os.fsdecode(options))
    text = " ".join(os.fsdecode(option) for option in options)
    text = _VENDOR_OPTION.sub("", text)
    return [_NEEDLESSLY_QUOTED_FOLDER.sub(r"\1\2", text)]


def build_as_written(context: cl.Context, text: str, options: Options) -> cl.Program | None:
    """Build a text without vendor options. Return None if the local driver refuses it.

    The text's headers must be written into it.
    """
    flags = tuple(flag for flag in options.flags if not _VENDOR_OPTION.match(flag))
    return _try_to_build(context, text, options._replace(flags=flags))


def build_empty(
    context: cl.Context, text: str, options: Options, settings: WatcherSettings
) -> cl.Program | None:
    """Build kernels that have the same arguments as those in `text`, and do nothing.

    Return None if the profile's driver would refuse `text` too.
    """
    profile_driver = describe(context.devices[0]).driver
    # The command's Python may not have clang, so our own Python writes the empty kernels.
    result = subprocess.run(
        [settings.python, "-m", _EMPTY_KERNELS_MODULE],
        input=json.dumps([text, options, profile_driver]).encode(),
        env={**os.environ, "PYTHONPATH": settings.python_path},
        capture_output=True,
        check=False,
    )
    if result.returncode != 0:
        return None
    return _try_to_build(context, result.stdout.decode(), Options())


def _try_to_build(context: cl.Context, text: str, options: Options) -> cl.Program | None:
    try:
        return driver.build_source(context, text, options)
    except cl.Error:
        return None
