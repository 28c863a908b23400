"""Defines the events that the processes of a recorded command write into the log.

An event's `key` identifies one program within one run. This module also runs in the
command's Python, so it may import only the standard library.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class Source(NamedTuple):
    """A program's options, text and headers, in the form that a `Recording` takes."""

    options: Any  # the two fields of an Options
    files: dict[str, str]
    includes: dict[str, dict[str, str]]


class ProcessDescribed(NamedTuple):
    """The state of a Python process. It is logged at pyopencl's import, and at exit."""

    search_path: list[str]
    modules: dict[str, str]  # the file of each top-level module; empty if it has none
    has_opencl: bool  # whether the process has loaded OpenCL, through any binding


class BuiltForLocalDevice(NamedTuple):
    """Under `--as`, a program was built for the real device, so it is not recorded."""


class BuildStarted(NamedTuple):
    """The command began to build a program from its text."""

    key: str
    text: str  # empty if `source` has the text
    source: Source | None  # None if the program cannot be recorded
    problem: str  # why the program cannot be recorded
    devices: list[dict[str, Any]]  # each from `Device.to_json`
    private_folders: list[str]  # folders of the process whose paths must not be recorded
    declared: Any  # the name and the options, if the program was requested by name


class BuildEnded(NamedTuple):
    """A build finished or failed."""

    key: str
    seconds: float
    kernels: list[str]  # empty if the build failed
    was_prebuilt: bool


class LoadedByName(NamedTuple):
    """A declared kernel was loaded from prebuilt code, so there was no build."""

    key: str
    declared: Any  # the name and the options


class KernelsEmptied(NamedTuple):
    """The local driver refused the program, so the command got kernels that do nothing."""

    key: str


class BuildRefused(NamedTuple):
    """The driver refused the program, and the command got the error."""

    key: str


class PtxMade(NamedTuple):
    """NVIDIA's driver compiled the program to PTX, which a pack can reuse."""

    key: str
    ptx: str


class Launched(NamedTuple):
    """A kernel was launched with sizes that this process had not used for it before."""

    key: str
    launch: Any  # the fields of a Launch
    compile_seconds: float  # the time that PoCL took to compile for these sizes


class ArgumentsInspected(NamedTuple):
    """The command called `get_arg_info`, which is only sure to work after a source build."""

    key: str


# The events that are about one program, and so have a `key`.
PROGRAM_EVENTS = (
    BuildStarted,
    BuildEnded,
    LoadedByName,
    KernelsEmptied,
    BuildRefused,
    PtxMade,
    Launched,
    ArgumentsInspected,
)
_ALL_EVENTS = (ProcessDescribed, BuiltForLocalDevice, *PROGRAM_EVENTS)
_TYPES_BY_NAME = {event_type.__name__: event_type for event_type in _ALL_EVENTS}

Event = tuple[Any, ...]  # an instance of one of the event types


def to_line(event: Event) -> str:
    """Return the line of JSON that stands for an event in the log."""
    return json.dumps([type(event).__name__, event]) + "\n"


def from_line(line: bytes) -> Event:
    """Parse one line of the log. Raises ValueError if the line is incomplete."""
    type_name, fields = json.loads(line)
    event: Event = _TYPES_BY_NAME[type_name](*fields)
    if isinstance(event, BuildStarted) and event.source:
        return event._replace(source=Source(*event.source))
    return event
