"""Chooses the device and its targets, and takes each part through its child processes."""

import os
import subprocess

from setuptools_clkernels.config.targets import expand_all, fitting_targets
from setuptools_clkernels.runtime.device import Device
from setuptools_clkernels.runtime.fit import why_spirv_is_no_gain

from . import children
from .findings import BROKEN, NOT_PREBUILT, Finding
from .parts import FORMATS, PARTS, Probe
from .report import Row

MOST_BREAKS = 3  # after so many crashes and hangs, the rest of a part is left out


class NoGpuError(Exception):
    """There is nothing to test on. The message says what to do."""


def named_targets():
    """Return the targets in CLKERNELS_TARGETS as a string for each family that they have."""
    names = os.environ.get("CLKERNELS_TARGETS", "").replace(",", " ").split()
    found = {}
    for target in expand_all(names):
        if target.vendor in FORMATS:
            found.setdefault(target.vendor, []).append(target)
    return {family: ",".join(targets) for family, targets in found.items()}


def parts_of(family, names, has_doubles=True):
    """Return those of the named parts that suit a family of targets."""
    parts = (PARTS[name](family, has_doubles) for name in names)
    return [part for part in parts if family in part.families]


def choose_device(allows_cpu, seconds):
    """Return the place and description of the device to test on. Raises NoGpuError."""
    listed, problem = children.run("list_devices", seconds=seconds)
    if problem:
        raise NoGpuError(f"No GPU was found, as OpenCL could not list devices: {problem}.")
    devices = {place: Device.from_json(fields) for place, fields, _ in listed}
    lines = [f"\n  PYOPENCL_CTX={place}  {device}" for place, device in devices.items()]
    seen = (
        f"OpenCL sees these devices:{''.join(lines)}" if lines else "OpenCL sees no device."
    )
    places = [place for place, device in devices.items() if device.is_gpu or allows_cpu]
    if choice := os.environ.get("PYOPENCL_CTX"):
        places = [place for place, _, is_chosen in listed if is_chosen and place in places]
        if not places:
            raise NoGpuError(f"PYOPENCL_CTX is {choice!r}, which is no GPU. {seen}")
    if not places:
        advice = "Install the OpenCL driver of your GPU's vendor."
        raise NoGpuError(f"No GPU was found. {advice} {seen}")
    if len(devices) > 1:
        print(seen)
    # A GPU may be listed under Mesa's driver too, but native code is for its vendor's.
    best = max(
        places, key=lambda own: (devices[own].is_gpu, devices[own].driver in FORMATS)
    )
    return best, devices[best]


class Comparison:
    """Compares prebuilt code with source builds on one device."""

    def __init__(self, place, device, seconds):
        self.place = place
        self.device = device
        self.seconds = seconds
        self.notes = []  # sentences for the report
        self.has_doubles = "cl_khr_fp64" in device.features
        self.may_run = False
        self.is_lost = False  # the device has not recovered from a crash or a hang

    def rows(self, part_names):
        """Yield the findings of each part, in each format that the device gets."""
        answers, problem = self._ask("runs_kernels", "source")
        self.may_run = answers == [True]
        if not self.may_run:
            reason = problem or "its result is wrong or missing"
            self.notes.append(f"A tiny kernel does not run even from source: {reason}.")
        if not self.has_doubles:
            self.notes.append("The device has no doubles, so they are not tested.")
        for family in self._families():
            if not self.is_lost:
                yield from self._rows_of(family, part_names)

    def _families(self):
        """List the families to test: those named, or else those that users would get."""
        fitting = [target.vendor for target in fitting_targets(self.device)]
        families = [family for family in fitting if family in FORMATS]
        if named := named_targets():
            families = [family for family in families if family in named]
        elif len(families) > 1 and why_spirv_is_no_gain(self.device):
            families.remove("spirv")
        if not families:
            among = " in CLKERNELS_TARGETS" if named else ""
            self.notes.append(f"No target{among} fits this device and its driver.")
        return families

    def _rows_of(self, family, part_names):
        targets = {}
        for kind in FORMATS[family]:
            target, miss = self._serving_target(family, kind)
            if target:
                targets[kind] = target
            else:
                yield Row(family, kind, Probe(family), [miss])
        for part in parts_of(family, part_names, self.has_doubles):
            for kind, target in targets.items():
                if not self.is_lost:
                    findings = self._findings(part, kind, ",".join(targets.values()))
                    yield Row(target, kind, part, findings)

    def _serving_target(self, family, kind):
        """Return the target to test, or None and a finding that says why there is none.

        It is the target that a wheel for the whole family gives this device. If the driver
        takes none of those, the device's own architecture is tried.
        """
        named = named_targets().get(family)
        target, miss = self._probe(Probe(family), named or family, kind)
        own = next(own for own in fitting_targets(self.device) if own.vendor == family)
        if target or named or not own.architecture:
            return target, miss
        self.notes.append(
            f"No default target of {family} serves this device: {miss.detail}"
        )
        return self._probe(Probe(family, own.architecture), own, kind)

    def _probe(self, probe, targets, kind):
        """Compile the probe for `targets`, and ask the loader which of them it picks."""
        try:
            folder = probe.prepare(targets)
        except subprocess.CalledProcessError:
            return None, Finding("", BROKEN, "the build failed")
        answers, problem = self._ask("serving_target", kind, folder)
        if problem:
            return None, Finding("", BROKEN, problem)
        ((target, reasons),) = answers
        return target, Finding("", NOT_PREBUILT, reasons)

    def _findings(self, part, kind, targets):
        """Compare a part's programs. After a crash or a hang, go on with the next one."""
        try:
            folder = part.prepare(targets)
        except subprocess.CalledProcessError:
            return [Finding("", BROKEN, "its programs could not be fetched or compiled")]
        trials = part.trials(folder)
        by_trial = []
        for _ in range(MOST_BREAKS):
            request = part.family, part.name, folder, len(by_trial), self.may_run
            results, problem = self._ask("compare", kind, *request)
            by_trial += [[Finding(*fields) for fields in result] for result in results]
            if problem and len(by_trial) == len(trials):
                by_trial[-1].append(Finding("as the process ended", BROKEN, problem))
            elif problem:
                by_trial.append([Finding("", BROKEN, problem)])
            if problem:
                self._check_the_device()
            if self.is_lost or len(by_trial) == len(trials):
                break
        else:
            left = len(trials) - len(by_trial)
            self.notes.append(
                f"{part.name} kept breaking, so {left} programs were left out."
            )
        return [
            finding._replace(subject=f"{trial.name} {finding.subject}".strip())
            for trial, findings in zip(trials, by_trial, strict=False)
            for finding in findings
        ]

    def _check_the_device(self):
        """End the run if the device is gone, or every later program would wait in vain."""
        answers, _ = self._ask("runs_kernels", "source")
        if self.may_run and answers != [True]:
            self.is_lost = True
            self.notes.append(
                "The device stopped running kernels, so the rest was left out."
            )

    def _ask(self, task, kind, *arguments):
        return children.run(
            task, self.place, *arguments, seconds=self.seconds, formats=kind
        )
