"""Runs the command, then turns what its processes logged into recordings."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ClKernelsError
from ..project import recordings
from ..project.programs import Launch
from ..runtime.source.options import Options
from .watcher import LOG_FOLDER_VARIABLE

_STARTUP = Path(__file__).with_name("startup")


class Summary(NamedTuple):
    status: int
    programs: int
    new: int
    warnings: list[str]


def record(command: Sequence[str], into: Path) -> Summary:
    if not (executable := shutil.which(command[0])):
        raise ClKernelsError(f"the command {command[0]!r} was not found")
    into.mkdir(parents=True, exist_ok=True)
    # Find fault with earlier recordings now, not after a long run.
    list(recordings.read_folder(Path(), str(into)))
    with tempfile.TemporaryDirectory(prefix="clkernels-") as logs:
        path = os.pathsep.join(filter(None, [str(_STARTUP), os.getenv("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, LOG_FOLDER_VARIABLE: logs}
        try:
            status = subprocess.call([executable, *command[1:]], env=environment)
        except KeyboardInterrupt:
            status = 130  # keep what was built until then
        events = list(_read_logs(Path(logs)))

    builds = {event["key"]: event for event in events if "texts" in event}
    launches: dict[str, set[Launch]] = defaultdict(set)
    for event in events:
        if "launch" in event:
            launches[event["key"]].add(recordings.launch_from_json(event["launch"]))
    new = sum(_save(event, launches[key], into) for key, event in builds.items())
    warnings = sorted({event["skipped"] for event in events if "skipped" in event})
    if not events:
        warnings.append(
            "the command built nothing through pyopencl, or ran a Python that does not "
            "see PYTHONPATH (python -I or -E, tox without passenv)"
        )
    return Summary(status, len(builds), new, warnings)


def _read_logs(folder: Path) -> Iterator[dict[str, Any]]:
    for file in folder.iterdir():
        # After the last newline is nothing, or what a dying process left unfinished.
        yield from map(json.loads, file.read_bytes().split(b"\n")[:-1])


def _save(event: dict[str, Any], launches: set[Launch], into: Path) -> bool:
    names = _file_names(event["texts"], event["kernel"])
    recording = recordings.Recording(
        source=names[""],
        options=Options.of(*event["options"]),
        includes={
            names[includer]: {spelled: names[path] for spelled, path in found.items()}
            for includer, found in event["includes"].items()
        },
        files={names[path]: text for path, text in event["texts"].items()},
        launches=frozenset(launches),
    )
    return recordings.save(into, event["kernel"][:40], recording)


def _file_names(texts: Mapping[str, str], kernel: str) -> dict[str, str]:
    """Files are named by content, so no path of this machine is kept."""
    names = {}
    seen: Counter[str] = Counter()
    for path, text in texts.items():
        name = recordings.file_name("headers", Path(path).stem, text)
        seen[name] += 1
        # Equal headers in two folders may include different ones.
        names[path] = f"{name}.h" if seen[name] == 1 else f"{name}-{seen[name]}.h"
    return {**names, "": recordings.file_name("sources", kernel, texts[""]) + ".cl"}
