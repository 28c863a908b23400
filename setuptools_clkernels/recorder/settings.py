"""Defines the settings that our process passes to the watcher, through a JSON file.

This module also runs in the command's Python, so it may import only the standard library.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class WatcherSettings(NamedTuple):
    """Tells the watcher what to do in each process of the recorded command."""

    plugin: str  # the folder of the package setuptools_clkernels
    profile: str | None  # the file of the profile to pose as, if there is one
    is_timed: bool  # whether the time of each build is measured with care
    keeps_ptx: bool  # whether to log the PTX that NVIDIA's driver makes
    unrecorded_options: str  # build options that must stay out of recordings
    environment: Mapping[str, str]  # variables to set again if a tool has removed them
    python: str  # our own Python, which has clang
    python_path: str  # the PYTHONPATH that our own Python needs
