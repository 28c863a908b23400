"""Judges a run, and writes the short report that its user may send to us."""

import contextlib
import getpass
import platform
import re
from collections import Counter
from typing import NamedTuple

import pyopencl as cl

from setuptools_clkernels import __version__

from .findings import AGREES, DIFFERS, FAILURES, NOT_RUN, REFUSED, VERDICTS
from .parts import Part
from .tasks import IS_EMULATED

MOST_SHOWN = 3  # failures of each row
LONGEST_DETAIL = 300
# A path starts a word or follows -I. It may have spaces, so it ends at a colon or a quote.
_PATH = re.compile(r"(?:(?<![\w)])/|-I/|[A-Z]:\\)[^\s'\":][^'\":\n]*")


class Row(NamedTuple):
    """What one part found in one format."""

    target: str
    format: str
    part: Part
    findings: list

    @property
    def counts(self):
        return Counter(finding.verdict for finding in self.findings)

    def __str__(self):
        counts = [f"{self.counts[own]} {own}" for own in VERDICTS if self.counts[own]]
        remark = "" if self.part.runs_kernels else " (loaded, not run)"
        return f"{self.target:<20} {self.part.name:<13} {', '.join(counts)}{remark}"


def reasons_to_fail(rows):
    """List why the run fails. It passes if there is no reason."""
    total = sum((row.counts for row in rows), Counter())
    reasons = [f"{total[verdict]} {verdict}" for verdict in FAILURES if total[verdict]]
    compared = [row for row in rows if row.counts[AGREES] or row.counts[DIFFERS]]
    if not any(row.part.runs_kernels for row in compared):
        return [*reasons, "no result was compared"]
    idle = dict.fromkeys(row.part.name for row in rows if row not in compared)
    return reasons + [f"{name} compared nothing" for name in idle]


def text_of(device, rows, notes):
    """Return the whole report."""
    lines = [*_heading(device), "", *map(str, rows), ""]
    if failures := [line for row in rows for line in _first_failures(row)]:
        lines += ["The first failures (values are prebuilt against source):", *failures, ""]
    if left_out := _left_out(rows):
        lines += [f"The driver refuses the source of: {', '.join(left_out)}", ""]
    lines += map(_shown, notes)
    if reasons := reasons_to_fail(rows):
        lines.append(f"FAILED: {'; '.join(reasons)}.")
    else:
        lines.append(f"PASSED: {sum(row.counts[AGREES] for row in rows)} cases agree.")
    return "\n".join(lines) + "\n"


def without_private_names(message):
    """Take paths, the user's name and the machine's name out of a driver's message."""
    names = [platform.node()]
    with contextlib.suppress(KeyError, OSError):  # a user with no account
        names.append(getpass.getuser())
    message = _PATH.sub("<path>", message)
    for name in filter(None, names):
        message = re.sub(rf"\b{re.escape(name)}\b", "<name>", message)
    return message


def _shown(message):
    """Return a message as one short line that is fit to send."""
    return " ".join(without_private_names(message).split())[:LONGEST_DETAIL]


def _heading(device):
    kind = "GPU" if device.is_gpu else "not a GPU"
    if IS_EMULATED:
        kind = "an emulator, not hardware"
    details = filter(None, [kind, device.compute_capability, device.ip_version])
    system = f"{platform.system()} {platform.machine()}"
    lines = [
        f"setuptools-clkernels {__version__}: prebuilt code against source builds",
        f"Device:   {device.name} ({', '.join(details)})",
        f"Driver:   {device.driver_version}, {device.version.strip()}",
        f"Platform: {device.platform}, {device.platform_version.strip()}",
        f"System:   {system}, Python {platform.python_version()}, pyopencl {cl.VERSION_TEXT}",
    ]
    if device.variables:  # a value may be a path
        lines.append(f"Set:      {', '.join(name for name, _ in device.variables)}")
    return lines


def _first_failures(row):
    failures = [
        finding for own in FAILURES for finding in row.findings if finding.verdict == own
    ]
    if not row.counts[AGREES]:
        failures += [f for f in row.findings if f.verdict == NOT_RUN and f.detail][:1]
    for subject, verdict, detail in failures[:MOST_SHOWN]:
        where = f"{row.target} {row.part.name} {subject}".strip()
        yield f"  {verdict}: {where}: {_shown(detail)}".removesuffix(": ")


def _left_out(rows):
    """List the programs that the device cannot run in any form."""
    findings = (finding for row in rows for finding in row.findings)
    names = (found.subject.split()[0] for found in findings if found.verdict == REFUSED)
    return list(dict.fromkeys(names))
