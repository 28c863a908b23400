"""The programs that are compared, in parts. Most are samples of the larger test suites.

A family is a family of targets, such as `amd` or `spirv`.
"""

import importlib
import shutil
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from pyopencl import cltypes

from benchmarks import corpus, corpus_load, support
from benchmarks.corpus import Entry
from tests import late_uses, open_cases
from tests.conformance import careless, vectors
from tests.gpu import programs
from tests.overloads import harness
from tests.overloads.specification import follows_the_specification

from .findings import AGREES, DIFFERS, NOT_RUN, Finding

FORMATS = {
    "nvidia": ("native", "ptx"),
    "amd": ("native",),
    "intel": ("native",),
    "spirv": ("spirv",),
}


class Trial(NamedTuple):
    """A declared program, and the defines to load it with."""

    entry: Entry
    defines: dict

    @property
    def name(self):
        defines = (f"{name}={value}" for name, value in self.defines.items())
        return " ".join([self.entry.name, *defines])


class Part:
    """Some programs, and a way to compare two builds of each."""

    name = ""
    families = tuple(FORMATS)
    runs_kernels = True
    launches_each_case = True  # or else the cases of a program share their launches

    def __init__(self, family, has_doubles=True):
        self.family = family
        self.has_doubles = has_doubles
        self.place = f"any-gpu/{family}/{self.name}"

    def entries(self):
        """Return the programs to compile."""
        raise NotImplementedError

    def write_project(self, folder, entries):
        return corpus.write_project(folder, entries)

    def prepare(self, targets):
        """Compile the programs, unless that was done ahead. Return the loader's folder."""
        return corpus_load.prepare(targets, self.place, self._wanted, self.write_project)

    def _wanted(self):
        """Leave out what would only fill the screen with errors about doubles."""
        return [
            own for own in self.entries() if self.has_doubles or "double" not in own.text
        ]

    def trials(self, folder):
        return [Trial(entry, {}) for entry in corpus_load.entries(folder)]

    def from_source(self, trial, context):
        """Build a program as plain pyopencl does."""
        defines = [f"-D{name}={value}" for name, value in trial.defines.items()]
        return cl.Program(context, trial.entry.text).build(defines or trial.entry.options)

    def compare(self, trial, prebuilt, queue):
        """Yield a finding for each case of the program `prebuilt`."""
        raise NotImplementedError


class Probe(Part):
    """One tiny kernel. It shows which target serves the device, and that kernels run."""

    name = "probe"

    def __init__(self, family, architecture=""):
        super().__init__(family)
        self.place += architecture

    def entries(self):
        text = "kernel void k(global int *out) { out[get_global_id(0)] += 42; }\n"
        return [Entry("probe", text, [], ["k"])]

    def runs_from_source(self, queue):
        program = self.from_source(Trial(self.entries()[0], {}), queue.context)
        found = _output(cl.Kernel(program, "k"), queue, np.int32([1, 2]), (2,), (2,))
        return found.tolist() == [43, 44]


class Example(Part):
    """The example package sorts arrays. NumPy's result is the only right one."""

    name = "example"
    PROJECT = corpus.ROOT / "example_project"
    DTYPES = (("float", "f4"), ("int", "i4"), ("uint", "u4"))

    def prepare(self, targets):
        folder = support.prebuilt(f"{self.place}/clsort", lambda _: self.PROJECT, targets)
        if not (folder / "__init__.py").exists():
            shutil.copy(self.PROJECT / "src/clsort/__init__.py", folder)
        return folder

    def trials(self, folder):
        self.folder = Path(folder)
        header = (self.PROJECT / "cl/network.h").read_text()
        text = (self.PROJECT / "cl/sort.cl").read_text()
        entry = Entry("sort", text.replace('#include "network.h"', header), [], ["sort"])
        return [Trial(entry, {"T": name}) for name, _ in self.DTYPES]

    def compare(self, trial, prebuilt, queue):
        # The package loads the program itself, in the only format that is allowed.
        sys.path.insert(0, str(self.folder.parent))
        sort = importlib.import_module("clsort").sort
        dtype = dict(self.DTYPES)[trial.defines["T"]]
        for size in (1000, 100_003):
            data = np.random.default_rng(size).integers(0, 2**31, size).astype(dtype)
            yield _compared(f"{size} elements", sort(data, queue.context), np.sort(data))


class Launches(Part):
    """What the driver hands to a kernel: its range, its arguments and its images."""

    name = "launches"
    RANGES = (
        ((96,), (32,), None),
        ((12, 10), (4, 5), (7, 0)),
        ((8, 6, 4), (2, 3, 2), (1, 20, 300)),
    )

    def entries(self):
        # Only the kernels that read floats, which come first.
        reads, _, _ = programs.image_program("image2d_t").partition("kernel void write_f")
        return [
            Entry("ranges", programs.RANGES, [], []),
            Entry("arguments", programs.ARGUMENTS, [], []),
            Entry("images", reads, [], []),
        ]

    def compare(self, trial, prebuilt, queue):
        run = getattr(self, f"_run_{trial.entry.name}")
        source = self.from_source(trial, queue.context)
        pairs = zip(run(prebuilt, queue), run(source, queue), strict=True)
        for (case, ours), (_, theirs) in pairs:
            yield _compared(case, ours, theirs)

    def _run_ranges(self, program, queue):
        kernel = cl.Kernel(program, "ids")
        for size, group, offset in self.RANGES:
            empty = np.zeros((np.prod(size), 29), np.uint64)
            yield f"range {size}", _output(kernel, queue, empty, size, group, offset=offset)

    def _run_arguments(self, program, queue):
        layout = {"formats": ["i1", "f8", "4f4", "3i2"], "offsets": [0, 8, 16, 32]}
        wide = np.zeros((), {"names": list("abcd"), "itemsize": 48, **layout})
        wide[()] = (-3, 2.5, [0, 0, 7, 0], [1, 2, 3])
        arguments = [np.int8(-5), np.uint8(200), np.int16(-300)]
        arguments += [wide, np.array((9, -70_000), "i1, i4")]
        arguments += [cltypes.make_float3(1, 2, 3), np.arange(16.0)]
        arguments += [cltypes.make_char2(1, -2), cltypes.make_uchar3(1, 2, 250)]
        arguments += [np.int64(-(2**40)), _buffer(queue, np.arange(8, dtype="f4"))]
        arguments += [cl.LocalMemory(3), cl.LocalMemory(32)]
        kernel = cl.Kernel(program, "echo")
        yield "echo", _output(kernel, queue, np.zeros(18), (2,), (2,), after=arguments)

    def _run_images(self, program, queue):
        random = np.random.default_rng(0)
        pixels = random.random((16, 16, 4), np.float32)
        form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        image = cl.create_image(queue.context, flags, form, (16, 16), hostbuf=pixels)
        places = _buffer(queue, random.uniform(-1, 3, (64, 4)).astype("f4"))
        sampler = cl.Sampler(
            queue.context, False, cl.addressing_mode.CLAMP, cl.filter_mode.LINEAR
        )
        names = ["real_f"]
        for number, (_, addressing, _) in enumerate(programs.SAMPLERS):
            if addressing != "NONE":  # which leaves places outside the image undefined
                names.append(f"literal{number}_f")
        for name in names:
            kernel = cl.Kernel(program, name)
            empty = np.zeros((64, 4), "f4")
            given = image, sampler, places
            yield name, _output(kernel, queue, empty, (64,), None, before=given)


class OpenCases(Part):
    """What C leaves open, and OpenCL or the drivers do not."""

    name = "open-cases"

    def entries(self):
        # Intel's native code is the vendor's own, and gets the cases that hold everywhere.
        return open_cases.entries("spirv" if self.family == "intel" else self.family)

    def compare(self, trial, prebuilt, queue):
        ours = open_cases.answer_of(prebuilt, queue)
        right = open_cases.CASES[trial.entry.name].answer
        # A source build may hang on these, so it runs only to excuse another answer.
        if ours != right:
            right = open_cases.answer_of(self.from_source(trial, queue.context), queue)
        yield _compared("", np.array([ours]), np.array([right]))


class LateDefines(Part):
    """Late defines of each type, at values that the build did not know.

    Each type has a program of its own, so that a GPU without doubles runs the others.
    """

    name = "late-defines"
    launches_each_case = False
    VALUES = 3  # of each type
    ITEMS = 4

    def _uses(self, name):
        """Return the expressions for the type of this name, with {} for the define."""
        if name == "DOUBLE":
            return late_uses.REAL_USES
        if name == "FLOAT":
            return [use for use in late_uses.REAL_USES if "double" not in use]
        return late_uses.INTEGER_USES

    def entries(self):
        found = []
        for name, value in late_uses.KNOWN.items():
            uses = self._uses(name)
            text = late_uses._HEAD + "kernel void k(global long *out) {\n"
            text += f"  int i = get_global_id(0); out += i * {len(uses)};\n"
            text += "".join(f"  *out++ = {use.replace('{}', 'N')};\n" for use in uses)
            found.append(Entry(name, text + "}\n", [f"-DN={value}"], ["k"]))
        return found

    def write_project(self, folder, entries):
        return corpus.write_project(folder, entries, "late-defines = ['N']")

    def trials(self, folder):
        found = []
        for entry in corpus_load.entries(folder):
            values = late_uses.SPELLINGS[entry.name][:-1]  # the last has another type
            found += [Trial(entry, {"N": value}) for value in values[-self.VALUES :]]
        return found

    def compare(self, trial, prebuilt, queue):
        uses = self._uses(trial.entry.name)
        empty = np.zeros((self.ITEMS, len(uses)), np.int64)
        ours, theirs = (
            _output(cl.Kernel(program, "k"), queue, empty, (self.ITEMS,), (self.ITEMS,))
            for program in (prebuilt, self.from_source(trial, queue.context))
        )
        for slot, use in enumerate(uses):
            yield _compared(use.replace("{}", "N"), ours[:, slot], theirs[:, slot])


class Vectors(Part):
    """Random kernels with vectors, branches and loops."""

    name = "vectors"

    def entries(self):
        return vectors.entries(programs=3)

    def compare(self, trial, prebuilt, queue):
        return _from_suite(vectors.check(trial.entry, prebuilt, queue))


class Careless(Part):
    """Random kernels that do what C leaves open and drivers forgive."""

    name = "careless"
    # Elsewhere the vendor's optimiser sees them as they are, and may make the GPU hang.
    families = ("nvidia", "amd")

    def entries(self):
        return careless.entries(programs=3)

    def write_project(self, folder, entries):
        return careless.write_project(folder, entries)

    def trials(self, folder):
        defines = {"N": careless.KNOWN_VALUE}
        return [Trial(entry, defines) for entry in corpus_load.entries(folder)]

    def from_source(self, trial, context):
        return careless.source_build(trial.entry, trial.defines, context, "careful")

    def compare(self, trial, prebuilt, queue):
        return _from_suite(careless.check(trial.entry, prebuilt, queue, **trial.defines))


class BuiltIns(Part):
    """A sample of the overloads of the built-in functions, on edge and random values."""

    name = "built-ins"
    launches_each_case = False
    ONE_IN = 16

    def _batches(self):
        """Return the batches by name. Those with doubles stand apart, as GPUs may lack them."""
        batches = harness.batches(keep=lambda case: self._keeps(case, doubles=False))
        for batch in harness.batches(keep=lambda case: self._keeps(case, doubles=True)):
            batches.append(batch._replace(name=f"{batch.name}_double"))
        return {batch.name: batch for batch in batches}

    def _keeps(self, case, doubles):
        if case.only_nvidia and self.family != "nvidia":
            return False
        signature = _signature(case)
        is_sampled = zlib.crc32(signature.encode()) % self.ONE_IN == 0
        return is_sampled and ("double" in signature) == doubles

    def entries(self):
        return [Entry(name, batch.text, [], []) for name, batch in self._batches().items()]

    def compare(self, trial, prebuilt, queue):
        batch = self._batches()[trial.entry.name]
        source = self.from_source(trial, queue.context)
        results = (harness.run(program, batch, queue) for program in (prebuilt, source))
        for case, ours, theirs in zip(batch.cases, *results, strict=True):
            alone = batch._replace(cases=(case,))
            lines = harness.mismatches(alone, [ours], [theirs], follows_the_specification)
            if lines:
                yield Finding(_signature(case), DIFFERS, lines[0].partition(": ")[2])
            elif set(theirs.tobytes()) == {harness.UNWRITTEN}:
                yield Finding(_signature(case), NOT_RUN)
            else:
                yield Finding(_signature(case), AGREES)


class Corpus(Part):
    """A third of the real programs of silx and gputools. They are loaded, and not run."""

    name = "corpus"
    runs_kernels = False

    def entries(self):
        # Only some targets can compile this one's printf.
        return [entry for entry in corpus.entries()[::3] if entry.name != "bitshuffle_lz4"]

    def compare(self, trial, prebuilt, queue):
        ours = _interface(prebuilt, queue.device)
        theirs = _interface(self.from_source(trial, queue.context), queue.device)
        for name in sorted(ours.keys() | theirs.keys()):
            if ours.get(name) == theirs.get(name):
                yield Finding(name, AGREES)
            else:
                yield Finding(name, DIFFERS, f"{ours.get(name)} against {theirs.get(name)}")


PARTS = {
    part.name: part
    for part in (
        *(Example, Launches, OpenCases, LateDefines),
        *(Vectors, Careless, BuiltIns, Corpus),
    )
}


def _buffer(queue, array):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)


def _output(kernel, queue, array, size, group, before=(), after=(), offset=None):
    """Return what a kernel leaves in a copy of `array`."""
    buffer = _buffer(queue, array)
    kernel(queue, size, group, *before, buffer, *after, global_offset=offset)
    result = np.empty_like(array)
    cl.enqueue_copy(queue, result, buffer)
    return result


def _compared(case, ours, theirs):
    """Return the finding on two arrays that must be equal."""
    places = np.flatnonzero(ours != theirs)
    if not places.size:
        return Finding(case, AGREES)
    first = places[0]
    values = f"{ours.flat[first]} against {theirs.flat[first]}"
    return Finding(case, DIFFERS, f"{places.size} differ, as at index {first}: {values}")


def _from_suite(verdicts):
    """Turn the verdicts of a conformance suite into findings."""
    for case, verdict in verdicts:
        yield Finding(case, DIFFERS if verdict == "wrong" else AGREES)


def _signature(case):
    return f"{case.result} {case.function}({', '.join(case.arguments)})"


def _interface(program, device):
    """Describe each kernel of a program by what a caller must know to launch it."""
    query = cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE
    described = {}
    for kernel in program.all_kernels():
        group = kernel.get_work_group_info(query, device)
        described[kernel.function_name] = (
            f"{kernel.num_args} arguments and the group {group}"
        )
    return described
