"""Runs a command under the watcher, and reads what its processes built."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ClKernelsError
from ..project import recordings
from ..project.programs import first_kernel
from ..project.recordings import ANY_TARGET, LOCAL, MAIN, Recording
from ..runtime.source.options import Options
from .profiles import Profile
from .watcher import LOG_FOLDER_VARIABLE, PROFILE_VARIABLE

NOTHING_BUILT = (
    "the command built nothing through pyopencl, or ran a Python that does not "
    "see PYTHONPATH (python -I or -E, tox without passenv)"
)
_STARTUP = Path(__file__).with_name("startup")
# The local driver must get no other device's code, and leave none in pyopencl's caches.
_WHILE_POSING = {"CLKERNELS_FORMATS": "source", "PYOPENCL_NO_CACHE": "1"}
# A terminal sends the first two to the command as well.
_WAITED_OUT, _PASSED_ON = ("SIGINT", "SIGQUIT"), ("SIGTERM", "SIGHUP")


@dataclass(frozen=True)
class Seen:
    """One distinct program. Exactly one of the last three fields is set."""

    kernel: str
    was_prebuilt: bool
    recording: Recording | None = None
    declared: tuple[str, Options] | None = None  # by `load_kernel`: the loader, the options
    skipped: str | None = None  # why it cannot be recorded


@dataclass(frozen=True)
class Observation:
    status: int  # negative for a signal
    programs: list[Seen]
    was_interrupted: bool
    drivers: frozenset[str]  # that it built with

    @property
    def ending(self) -> str:
        """How a command that failed ended."""
        if self.status >= 0:
            return f"the command exited with status {self.status}"
        names = {int(number): number.name for number in signal.Signals}
        name = names.get(-self.status, f"signal {-self.status}")
        return f"the command was killed by {name} ({signal.strsignal(-self.status)})"


def observe(
    command: Sequence[str],
    profile: Profile | None = None,
    *,
    to_stderr: bool = False,
    environment: Mapping[str, str] = {},
    cwd: Path | None = None,
    with_declared: bool = False,
) -> Observation:
    """Run `command` to its end, with pyopencl reporting `profile`'s device if given.

    `with_declared`: where a declared kernel is built from source, that text counts too.
    """
    if not (executable := shutil.which(command[0])):
        raise ClKernelsError(f"the command {command[0]!r} was not found")
    with tempfile.TemporaryDirectory(prefix="clkernels-") as logs, _signals() as signals:
        path = os.pathsep.join(filter(None, [str(_STARTUP), os.getenv("PYTHONPATH")]))
        changes = {**environment, "PYTHONPATH": path, LOG_FOLDER_VARIABLE: logs}
        if profile:
            changes |= {**_WHILE_POSING, PROFILE_VARIABLE: str(profile.file)}
        signals.child = subprocess.Popen(
            command if os.name == "posix" else [executable, *command[1:]],
            env={**os.environ, **changes},
            stdout=sys.stderr if to_stderr else None,
            cwd=cwd,
            close_fds=False,
        )
        status = signals.child.wait()
        events = list(_events(Path(logs)))
    drivers = frozenset(name for event in events for name in event.get("drivers", ()))
    return Observation(
        status, _programs(events, profile, with_declared), signals.has_come, drivers
    )


class _Signals:
    child: subprocess.Popen[bytes] | None = None
    has_come = False

    def handle(self, number: int, _frame: object) -> None:
        self.has_come = True
        if self.child and signal.Signals(number).name in _PASSED_ON:
            self.child.send_signal(number)


@contextlib.contextmanager
def _signals() -> Iterator[_Signals]:
    """Leave it to the command how and when to end."""
    signals = _Signals()
    with contextlib.ExitStack() as stack:
        for name in (*_WAITED_OUT, *_PASSED_ON):
            number = getattr(signal, name, None)
            is_main = threading.current_thread() is threading.main_thread()
            # The command inherits an ignored signal, as under nohup.
            if number and is_main and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, signals.handle))
        yield signals


def _events(folder: Path) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.iterdir()):
        for line in file.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # a dying process left it unfinished
                yield json.loads(line)


def _programs(
    events: list[dict[str, Any]], profile: Profile | None, with_declared: bool
) -> list[Seen]:
    # Texts that differ only in where their headers lie share a key.
    merged: dict[str, dict[str, Any]] = {}
    for event in events:
        facts = merged.setdefault(event["key"], {"launches": set()})
        if "launch" in event:
            facts["launches"].add(recordings.launch_from_json(event["launch"]))
        else:
            facts |= {**event, "prebuilt": facts.get("prebuilt") or event.get("prebuilt")}
    wanted = (f for f in merged.values() if with_declared or not f.get("of_declared"))
    programs = (_program(facts, profile) for facts in wanted)
    return sorted(filter(None, programs), key=lambda seen: seen.kernel)


def _program(facts: dict[str, Any], profile: Profile | None) -> Seen | None:
    was_prebuilt = bool(facts.get("prebuilt"))
    if "declared" in facts:
        declared = facts["loader"], Options.of(*facts["options"])
        return Seen(facts["declared"], was_prebuilt, declared=declared)
    if "skipped" in facts:
        kernel = facts.get("kernel") or first_kernel(facts["text"])
        return Seen(kernel, was_prebuilt, skipped=facts["skipped"])
    if "texts" not in facts:
        return None
    names = _file_names(facts["texts"])
    recording = Recording(
        options=Options.of(*facts["options"]),
        files={names[path]: text for path, text in facts["texts"].items()},
        includes={
            names[includer]: {spelled: names[path] for spelled, path in found.items()}
            for includer, found in facts["includes"].items()
        },
        launches=frozenset(facts["launches"]),
        profiles={profile.name: profile.fits} if profile else {LOCAL: [ANY_TARGET]},
    )
    kernel = facts.get("kernel") or first_kernel(recording.files[MAIN])
    return Seen(kernel, was_prebuilt, recording)


def _file_names(texts: Mapping[str, str]) -> dict[str, str]:
    """Headers are named by content, so no path of this machine is kept."""
    names = {}
    seen: Counter[str] = Counter()
    for path, text in texts.items():
        name = recordings.header_name(Path(path).stem, text)
        seen[name] += 1
        # Equal headers in two folders may include different ones.
        names[path] = f"{name}.h" if seen[name] == 1 else f"{name}-{seen[name]}.h"
    return {**names, "": MAIN}
