"""What the child processes do. Each task yields its results, so a crash loses none."""

import contextlib
import json
import os
import sys
from functools import cache
from pathlib import Path

import pyopencl as cl

from benchmarks import support
from setuptools_clkernels.runtime import driver

from .findings import BROKEN, NOT_PREBUILT, NOT_RUN, REFUSED, Finding
from .parts import PARTS, Probe

# Set by `python -m tests.runtimes amd:gfx1100`, where no GPU is behind the runtime.
IS_EMULATED = os.environ.get("STAND_IN_GPU") == "gfx1100"


def list_devices():
    """Yield each device's place and description, and whether PYOPENCL_CTX chooses it."""
    chosen = None
    if os.environ.get("PYOPENCL_CTX"):
        # If it fits no device, none is marked, and the parent says so.
        with contextlib.suppress(cl.Error, RuntimeError):
            chosen = cl.choose_devices(interactive=False)[0]
    for platform_number, platform in enumerate(_or_nothing(cl.get_platforms)):
        for number, device in enumerate(_or_nothing(platform.get_devices)):
            description = driver.describe(device).to_json()
            yield f"{platform_number}:{number}", description, device == chosen


def runs_kernels(place):
    """Yield whether a source build gives a result. Simulated runtimes run nothing."""
    _emulator_failures()
    yield Probe("").runs_from_source(_queue(place))


def serving_target(place, folder):
    """Yield the target that the loader picks for the probe, or None and the reasons."""
    loader = support.import_loader(folder)
    try:
        program = loader.load_program("probe", _context(place))
    except loader.NoArtifactError as error:
        yield None, _reasons_in(error)
    else:
        yield loader.origin(program).target, ""


def compare(place, family, name, folder, start, may_run):
    """Yield a list of findings for each trial of a part, from the number `start` on."""
    part = PARTS[name](family)
    loader = support.import_loader(folder)
    failures = _emulator_failures()
    queue = _queue(place)
    for trial in part.trials(folder)[start:]:
        found = []
        for finding in _findings(part, trial, loader, queue, may_run):
            if failures:  # both results may be untouched, and so equal
                finding = Finding(finding.subject, NOT_RUN, failures[0])
            if part.launches_each_case:
                failures.clear()
            found.append(finding)
        failures.clear()
        yield found


def _findings(part, trial, loader, queue, may_run):
    try:
        program, miss = _load(trial, loader, queue)
        if miss:
            part.from_source(trial, queue.context)  # raises if the device lacks something
            yield Finding("", NOT_PREBUILT, miss)
        elif part.runs_kernels and not may_run:
            yield Finding("", NOT_RUN)
        else:
            yield from part.compare(trial, program, queue)
    except cl.Error as error:
        # The loader catches the errors of prebuilt code, so this build was from source.
        is_refused = error.routine == "clBuildProgram"
        yield Finding("", REFUSED if is_refused else BROKEN, str(error).splitlines()[0])


def _load(trial, loader, queue):
    """Return the prebuilt program, or else the reason why there is none."""
    try:
        program = loader.load_program(
            trial.entry.name, queue.context, defines=trial.defines
        )
    except loader.NoArtifactError as error:
        return None, _reasons_in(error)
    origin = loader.origin(program)
    if origin.format != os.environ["CLKERNELS_FORMATS"]:
        return None, f"the code came from {origin}"
    if driver.was_recompiled(program, [queue.device]):
        return None, "the driver threw the native code away, and compiled it again"
    return program, ""


def _reasons_in(error):
    """Return the loader's reasons for a miss, without the advice on its first line."""
    advice, *reasons = str(error).splitlines()
    # The report cuts them short, and the driver's own words matter most.
    reasons.sort(key=lambda reason: "the driver refused" not in reason)
    return "; ".join(map(str.strip, reasons)) or advice


def _queue(place):
    return cl.CommandQueue(_context(place))


@cache  # a queue does not keep its context alive on Intel's CPU driver
def _context(place):
    platform_number, number = map(int, place.split(":"))
    device = cl.get_platforms()[platform_number].get_devices()[number]
    return cl.Context([device])


def _or_nothing(query):
    """OpenCL reports an error where there are no platforms or no devices."""
    try:
        return query()
    except cl.Error:
        return []


def _emulator_failures():
    """Start the emulator if it is needed, and return its list of launches that failed."""
    if not IS_EMULATED:
        return []
    from tests.runtimes.emulator import failures

    return failures


def main():
    """Run a task, and add a line to a file for each of its results."""
    file, task, arguments = sys.argv[1:]
    with Path(file).open("a", encoding="utf-8") as results:
        for result in globals()[task](*json.loads(arguments)):
            print(json.dumps(result), file=results, flush=True)


if __name__ == "__main__":
    main()
