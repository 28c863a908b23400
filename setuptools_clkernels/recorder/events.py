"""Defines what the processes of a recorded command write into the log.

An event's `key` identifies one program within one run. Like the watcher, this module runs
in the command's Python, and may import only the standard library.
"""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class ProcessDescribed(NamedTuple):
    """The state of a Python process, when it imports pyopencl and when it ends."""

    search_path: list[str]
    modules: dict[str, str]  # the file of each top-level module; empty if it has none
    has_opencl: bool  # it has loaded OpenCL's library, through any binding


class BuiltForLocalDevice(NamedTuple):
    """Under `--as`, a program was built for the real device, and so is not recorded."""


class Source(NamedTuple):
    """A program's text with its headers and options, as a `Recording` takes them."""

    options: Any  # the two fields of an Options
    files: dict[str, str]
    includes: dict[str, dict[str, str]]


class BuildStarted(NamedTuple):
    key: str
    text: str
    source: Source | None  # None if the program cannot be recorded
    problem: str  # and then why not
    devices: list[dict[str, Any]]  # each as `Device.to_json` gives it
    private_folders: list[str]  # those of this process that must not be recorded
    declared: Any  # the name and the options, if the program was asked for by name


class BuildEnded(NamedTuple):
    key: str
    seconds: float
    kernels: list[str]  # empty if the build failed
    was_prebuilt: bool


class LoadedByName(NamedTuple):
    """A declared kernel was served by prebuilt code, so there was no build."""

    key: str
    declared: Any  # as in BuildStarted


class KernelsEmptied(NamedTuple):
    """The local driver refused the program, so the command got kernels that do nothing."""

    key: str


class PtxMade(NamedTuple):
    """What NVIDIA's driver made of the program, which a pack need not compile again."""

    key: str
    ptx: str


class Launched(NamedTuple):
    """A kernel was launched with a new shape."""

    key: str
    launch: Any  # the fields of a Launch
    compile_seconds: float  # spent by PoCL on that shape


class ArgumentsInspected(NamedTuple):
    """The command called `get_arg_info`, which only a source build is sure to answer."""

    key: str


_TYPES = (
    ProcessDescribed,
    BuiltForLocalDevice,
    BuildStarted,
    BuildEnded,
    LoadedByName,
    KernelsEmptied,
    PtxMade,
    Launched,
    ArgumentsInspected,
)
Event = tuple[Any, ...]  # an instance of one of those types


def to_line(event: Event) -> str:
    return json.dumps([type(event).__name__, event]) + "\n"


def from_line(line: bytes) -> Event:
    """Parse a line of the log. Raises ValueError if it is cut short."""
    name, fields = json.loads(line)
    kind = next(kind for kind in _TYPES if kind.__name__ == name)
    event: Event = kind(*fields)
    if isinstance(event, BuildStarted) and event.source:
        return event._replace(source=Source(*event.source))
    return event
