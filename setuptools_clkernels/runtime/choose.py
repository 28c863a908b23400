"""Chooses the prebuilt code that can serve a request, and says why the rest cannot.

Nothing here calls a driver. The loader, `warm`, `doctor` and `coverage` all ask
`candidates`, so they cannot disagree.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .cache import Cache, code_key
from .device import Device, misfit, preference
from .errors import ClKernelsError
from .late import Slot, blank_out, obstacle
from .options import Options
from .shared import Origin
from .source import (
    FindHeader,
    HeaderSearches,
    content_key,
    has_same_headers,
    without_folders,
)
from .store import Artifact, Declaration, Index, ProgramRecord, Requirements

FORMATS = ("native", "cache", "ptx", "spirv", "source")  # best first

Reasons = list[tuple[str, str]]  # what was passed over, and why


class Text(NamedTuple):
    """A program as a caller wrote it."""

    text: str
    find: FindHeader


class Request(NamedTuple):
    """All that decides which code may serve."""

    # A text, a declared kernel, or a record from the index itself.
    program: Text | Declaration | ProgramRecord
    options: Options
    devices: Sequence[Device]  # all of the context's
    formats: Collection[str] = FORMATS
    cache: Cache | None = None


class Match(NamedTuple):
    """A prebuilt program that may be the one asked for."""

    record: ProgramRecord
    slots: Sequence[Slot]  # the values that the caller gives its late defines
    searches: HeaderSearches = ()  # the headers that must be the same


class Candidate(NamedTuple):
    """One way to make the program: from a binary for each device, or from one module."""

    format: str
    artifacts: Sequence[Artifact]
    slots: Sequence[Slot]
    # For "cache", the entries to read. For "spirv", those in which to keep the result.
    cache_keys: Sequence[str] = ()

    @property
    def target(self) -> str:
        return "+".join(dict.fromkeys(artifact.target for artifact in self.artifacts))

    def origin(self, passed_over: Reasons) -> Origin:
        from_driver = all(artifact.from_driver for artifact in self.artifacts)
        return Origin(self.format, self.target, tuple(passed_over), from_driver)


class Choice(NamedTuple):
    fitting: list[Candidate]  # best first
    passed_over: Reasons


def allowed_formats() -> Collection[str]:
    """Read CLKERNELS_FORMATS. Raises ClKernelsError for a format that does not exist."""
    listed = os.environ.get("CLKERNELS_FORMATS", "").replace(",", " ").lower().split()
    if unknown := [name for name in listed if name not in FORMATS]:
        raise ClKernelsError(
            f"CLKERNELS_FORMATS has the unknown format {unknown[0]!r}. "
            f"Choose from {', '.join(FORMATS)}."
        )
    return listed or FORMATS


def candidates(index: Index, request: Request) -> Choice:
    """Return the code that fits `request`, and the reasons why other code does not.

    Raises DamagedDataError, and SourceError or OSError for a header that cannot be read.
    """
    first_miss = None
    for match in matches(index, request):
        choice = _rank(match, request)
        # This is asked last, since reading files can take longer than a miss may add.
        if choice.fitting and (change := _changed_source(index, request, match)):
            choice = Choice([], [("prebuilt code", change)])
        if choice.fitting:
            return choice
        first_miss = first_miss or choice
    reason = "these defines and options were not prebuilt"
    if isinstance(request.program, Text):
        reason = "no program with this text and these options was prebuilt"
    return first_miss or Choice([], [("prebuilt code", reason)])


def _changed_source(index: Index, request: Request, match: Match) -> str | None:
    """Say why the files behind a match are not those that were prebuilt."""
    program = request.program
    if isinstance(program, Text) and not has_same_headers(match.searches, program.find):
        return "its headers differ from those that were prebuilt"
    if isinstance(program, Declaration) and (path := index.edited_file(program)):
        return f"{path} has changed since it was built"
    return None


def matches(index: Index, request: Request) -> Iterator[Match]:
    """Find the programs that differ from the request in late or unread defines at most."""
    program = request.program
    if isinstance(program, ProgramRecord):
        yield Match(program, _given_slots(program, "", request.options))
    elif isinstance(program, Declaration):
        yield from _by_declaration(index, program, request.options)
    else:
        yield from _by_text(index, program.text, request.options)
        marked = without_folders(program.text) if index.has_folder_marks else program.text
        if marked != program.text:
            yield from _by_text(index, marked, request.options)


def lookup_key(text: str, options: Options, late: Collection[str] = ()) -> str:
    """Return the key under which the index lists a program, whatever its `late` defines."""
    blanked = blank_out(text, options, late)
    return content_key(blanked.text, blanked.options)


def _by_declaration(index: Index, declared: Declaration, given: Options) -> Iterator[Match]:
    for options in _spellings(index, given, declared.words):
        if name := declared.variants.get(options.signature):
            record = index.program(name)
            yield Match(record, record.slots)
        blanked = blank_out("", options, declared.late).options
        for record in map(index.program, declared.blanked.get(blanked.signature, ())):
            yield Match(record, _given_slots(record, "", options))


def _by_text(index: Index, text: str, given: Options) -> Iterator[Match]:
    for late in ([], *index.late):
        words = index.words_by_text.get(lookup_key(text, Options(), late))
        if index.words_by_text and not words:
            continue  # no program has this text
        for options in _spellings(index, given, words):
            key = lookup_key(text, options, late)
            names = (index.by_blanked_key if late else index.by_key).get(key, ())
            for record in map(index.program, names):
                slots = _given_slots(record, text, options) if late else record.slots
                yield Match(record, slots, record.searches_by_key.get(key, ()))


def _spellings(index: Index, given: Options, words: str | None) -> Iterator[Options]:
    """Yield the options as given, and then without the defines that cannot be read.

    The index lists each program under both. `words` names the object with its words.
    """
    yield given
    if words and given.defines:
        read = given.read_by(index.read(words).decode().split())
        yield from {read} - {given}


def _given_slots(record: ProgramRecord, text: str, options: Options) -> list[Slot]:
    """Return the record's slots, with the values that `options` and `text` give them."""
    names = {name for name, _ in record.slots}
    given = blank_out(text, record.options.overridden_by(options), names).slots
    return [*given, *record.slots[len(given) :]]


def _rank(match: Match, request: Request) -> Choice:
    """Choose among the artifacts of one program, and among the cache's entries for it."""
    if variable := _variable_reading_more(match.record, request):
        return Choice([], [("prebuilt code", f"{variable} reads other defines or headers")])
    usable, passed_over = _usable_by_each_device(match, request)
    fitting = [
        *_of_binaries(usable, match),
        *_warmed(match, request),
        *_of_spirv(usable, match, request),
    ]
    if not match.record.artifacts:
        passed_over.append(("prebuilt code", "no target built this program"))
    offered = [artifact for candidate in fitting for artifact in candidate.artifacts]
    passed_over += (
        (artifact.target, "another device of the context has nothing of this kind")
        for artifacts in usable
        for artifact in artifacts
        if artifact not in offered
    )
    passed_over += (
        (candidate.target, f"CLKERNELS_FORMATS does not allow {candidate.format}")
        for candidate in fitting
        if candidate.format not in request.formats
    )
    allowed = [candidate for candidate in fitting if candidate.format in request.formats]
    return Choice(sorted(allowed, key=_order), list(dict.fromkeys(passed_over)))


def _order(candidate: Candidate) -> int:
    # What the driver made of SPIR-V ranks with that, and comes before it in the list.
    is_of_spirv = candidate.artifacts[0].format == "spirv"
    return FORMATS.index("spirv" if is_of_spirv else candidate.format)


def _variable_reading_more(record: ProgramRecord, request: Request) -> str | None:
    """Find a driver's variable that adds headers, or that names a define which differs.

    POCL_EXTRA_BUILD_FLAGS can do both, and the build saw neither.
    """
    differing = set(record.options.defines) ^ set(request.options.defines)
    for variable, value in request.devices[0].variables:
        adds_headers = any(word.startswith(("-I", "-i")) for word in value.split())
        if adds_headers or any(name.partition("(")[0] in value for name, _ in differing):
            return variable
    return None


def _usable_by_each_device(
    match: Match, request: Request
) -> tuple[list[list[Artifact]], Reasons]:
    """List the artifacts that each device can use, best first, and why it can use no other."""
    usable, passed_over = [], []
    for device in request.devices:
        where = f" on {device.name}" if len(request.devices) > 1 else ""
        artifacts = []
        for artifact in match.record.artifacts:
            if reason := misfit(artifact, device) or obstacle(
                artifact.requires.late, match.record.slots, match.slots
            ):
                passed_over.append((artifact.target + where, reason))
            else:
                artifacts.append(artifact)
        usable.append(sorted(artifacts, key=preference))
    return usable, passed_over


def _of_binaries(usable: list[list[Artifact]], match: Match) -> Iterator[Candidate]:
    """Give each device its best binary, then its next best, if all devices have one."""
    binaries = [[a for a in artifacts if a.format != "spirv"] for artifacts in usable]
    for place in range(max(map(len, binaries)) if all(binaries) else 0):
        chosen = [artifacts[min(place, len(artifacts) - 1)] for artifacts in binaries]
        worst = max((artifact.format for artifact in chosen), key=FORMATS.index)
        yield Candidate(worst, chosen, match.slots)


def warmed_key(record: ProgramRecord, device: Device, *, for_image: bool) -> str:
    """Return the cache's key for what `warm` builds of a program."""
    return code_key([record.key, record.launches], device, for_image=for_image)


def _warmed(match: Match, request: Request) -> Iterator[Candidate]:
    record, cache = match.record, request.cache
    if not (cache and match.slots == record.slots and cache.exists()):
        return
    made = Artifact("host", "native", "", 0, (), Requirements(), record.options.flags)
    for for_image in (False, True):
        keys = [warmed_key(record, d, for_image=for_image) for d in request.devices]
        if all(map(cache.has, keys)):
            yield Candidate("cache", [made._replace(from_driver=True)], match.slots, keys)


def _of_spirv(
    usable: list[list[Artifact]], match: Match, request: Request
) -> Iterator[Candidate]:
    """Offer a module that all devices take, after what they made of it at an earlier start."""
    cache, devices = request.cache, request.devices
    for module in usable[0]:
        if module.format != "spirv" or not all(module in others for others in usable):
            continue
        keys = []
        # pyopencl keeps what such a driver makes of source, but not of SPIR-V.
        if cache and "cache" in request.formats and not devices[0].caches_itself:
            values = [match.slots[int(number)] for number in module.requires.late]
            content = module.digest, module.build_flags, values
            keys = [code_key(content, device) for device in devices]
            if all(map(cache.has, keys)):
                yield Candidate("cache", [module], match.slots, keys)
        yield Candidate("spirv", [module], match.slots, keys)
