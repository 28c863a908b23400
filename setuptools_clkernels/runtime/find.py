"""Finds the prebuilt code for a text, its options and some devices.

It knows neither declared names nor pyopencl, and calls no driver. The loader, `warm`,
`doctor` and `coverage` all call `find`, so they cannot disagree.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from . import fit, late
from .cache import Cache, code_cache, code_key
from .device import Device
from .digests import text_digest
from .errors import ClKernelsError
from .folders import without_folders
from .late import Slot
from .options import Options
from .shared import Origin
from .source import FindHeader, has_same_headers
from .store import Artifact, Index, Listing, StoredProgram

# Best first. This is the place of the cache's entries from `warm`. An entry that a driver
# made of SPIR-V comes just before that SPIR-V.
FORMATS = ("native", "cache", "ptx", "spirv", "source")

Reasons = list[tuple[str, str]]  # pairs of what was passed over, and why


class TextKey(NamedTuple):
    """A text as the index knows it."""

    digest: str  # of the text without the values of its late defines
    slots: Sequence[Slot] = ()  # those values, from its `#define` lines

    @classmethod
    def of(cls, text: str, late_names: Collection[str]) -> "TextKey":
        blank_text, slots = late.take_from_text(text.rstrip(), late_names)
        return cls(text_digest(blank_text), slots)


class Text(NamedTuple):
    """A text to look for."""

    keys: Sequence[TextKey]  # to try in this order
    find_header: FindHeader | None = None  # None if its headers are written into it

    @classmethod
    def of(cls, index: Index, text: str, find_header: FindHeader | None) -> "Text":
        """Describe a text as a caller wrote it."""
        keys = [TextKey.of(text, index.late_names)]
        if index.has_folder_marks and (marked := without_folders(text)) != text:
            keys.append(TextKey.of(marked, index.late_names))
        return cls(keys, find_header)

    @classmethod
    def by_key(cls, digest: str) -> "Text":
        """Describe a text with its headers written in, by the digest that the store has."""
        return cls([TextKey(digest)])


class Binaries(NamedTuple):
    """Native code or PTX from the package: one artifact for each device."""

    origin: Origin
    artifacts: Sequence[Artifact]
    slots: Sequence[Slot]  # the values to write into the code


class CachedBinaries(NamedTuple):
    """Code that the user's own driver compiled earlier: one cache entry for each device."""

    origin: Origin
    cache: Cache
    keys: Sequence[str]
    build_flags: Sequence[str]


class Module(NamedTuple):
    """SPIR-V from the package, which all devices take."""

    origin: Origin
    artifact: Artifact
    slots: Sequence[Slot]
    keep_as: CachedBinaries | None  # where to keep the binaries that the driver makes of it


Candidate = Binaries | CachedBinaries | Module


class Found(NamedTuple):
    """The result of a lookup."""

    candidates: Sequence[Candidate]  # best first; empty for a miss
    passed_over: Reasons
    program: StoredProgram | None = None  # the one that matched, even if no code fits
    slots: Sequence[Slot] = ()  # that program's late defines, with the caller's values

    @property
    def origin(self) -> Origin:
        """The origin that the program will have if the driver accepts the best candidate."""
        best = self.candidates[0].origin if self.candidates else Origin("source")
        return best._replace(passed_over=tuple(self.passed_over))


def find(
    index: Index,
    text: Text,
    options: Options,
    devices: Sequence[Device],
    *,
    formats: Collection[str] | None = None,
    use_cache: bool = True,
) -> Found:
    """Return the code that all `devices` can use for a program, and why other code is no use.

    `formats` defaults to CLKERNELS_FORMATS. Raises DamagedDataError, and SourceError or
    OSError for a header that cannot be read.
    """
    formats = requested_formats() if formats is None else formats
    cache = code_cache() if use_cache else None
    misses = []
    for key, listing, slots in _listings(index, text, options):
        if reason := _fixed_value_mismatch(listing, slots):
            misses.append(_miss(reason))
            continue
        program = index.program(listing.program)
        found = rank(program, _slots_of(program, slots), devices, formats, cache)
        # Headers are compared last, since reading files takes longer than all the rest.
        if found.candidates and not _has_its_headers(text, key, program):
            found = _miss("its headers differ from those that were prebuilt")
        if found.candidates:
            return found
        misses.append(found)
    if misses:
        return misses[0]
    if text.find_header is None:  # the text comes from the package itself
        return _miss("these defines and options were not prebuilt")
    return _miss("no program with this text and these options was prebuilt")


def is_listed(index: Index, text: Text, options: Options) -> bool:
    """Tell whether the package was built with exactly this text and these options."""
    matches = _listings(index, text, options)
    return any(listing.slots == slots for _, listing, slots in matches)


def lookup_key(
    text_key: TextKey, options: Options, late_names: Collection[str]
) -> tuple[str, list[Slot]]:
    """Return the key under which the index lists a program, and the late values left out of it."""
    blank_options, slots = late.take_from_options(options, late_names)
    key = text_digest(f"{blank_options.signature}\n{text_key.digest}")
    return key, [*slots, *text_key.slots]


def requested_formats() -> Collection[str]:
    """Read CLKERNELS_FORMATS. It is empty by default. Raises ClKernelsError for a wrong name."""
    formats = os.environ.get("CLKERNELS_FORMATS", "").replace(",", " ").lower().split()
    if unknown := [name for name in formats if name not in FORMATS]:
        raise ClKernelsError(
            f"CLKERNELS_FORMATS has the unknown format {unknown[0]!r}. "
            f"Choose from {', '.join(FORMATS)}."
        )
    return formats


def is_allowed(name: str, formats: Collection[str]) -> bool:
    return not formats or name in formats


def warmed_key(program: StoredProgram, device: Device, *, for_image: bool) -> str:
    """Return the cache key of the binary that `warm` makes of a program."""
    return code_key([program.key, program.launches], device, for_image=for_image)


def _miss(reason: str) -> Found:
    return Found([], [("prebuilt code", reason)])


def _listings(
    index: Index, text: Text, options: Options
) -> Iterator[tuple[TextKey, Listing, list[Slot]]]:
    """Yield each listing that differs from the caller's program only in late values.

    Each comes with the text key that led to it, and with the caller's late values.
    """
    for text_key in text.keys:
        key, slots = lookup_key(text_key, options, index.late_names)
        listings = index.listings(key)
        # The program with the caller's own values goes first: it has code in every format.
        for listing in sorted(listings, key=lambda listing: listing.slots != slots):
            yield text_key, listing, slots


def _fixed_value_mismatch(listing: Listing, slots: Sequence[Slot]) -> str | None:
    """Name a macro that has another value than the listed program can serve."""
    for (name, built), (_, given) in zip(listing.slots, slots, strict=True):
        if given != built and name not in listing.may_differ:
            return late.built_for_another_value(name, built, given)
    return None


def _slots_of(program: StoredProgram, given: Sequence[Slot]) -> list[Slot]:
    """Return a program's late defines, with the caller's values where the caller has some."""
    names = {name for name, _ in program.slots}
    slots = [slot for slot in given if slot[0] in names]
    # A caller by name sets only options, so the values in the text stay as they were built.
    return [*slots, *program.slots[len(slots) :]]


def _has_its_headers(text: Text, key: TextKey, program: StoredProgram) -> bool:
    if text.find_header is None:
        return True
    return has_same_headers(program.searches.get(key.digest, ()), text.find_header)


def rank(
    program: StoredProgram,
    slots: Sequence[Slot],
    devices: Sequence[Device],
    formats: Collection[str],
    cache: Cache | None,
) -> Found:
    """Order the code of one program from best to worst, leaving out what does not fit."""
    if variable := _variable_that_adds_source(program, slots, devices[0]):
        reason = f"{variable} reads other defines or headers"
        targets = [artifact.target for artifact in program.artifacts] or ["prebuilt code"]
        return Found([], [(target, reason) for target in targets], program, slots)
    slots = [
        built if built[0] in program.unread else given
        for built, given in zip(program.slots, slots, strict=True)
    ]
    usable, passed_over = _usable_artifacts(program, slots, devices, formats)
    candidates: list[Candidate] = [*_binaries(usable, slots)]
    if cache and slots == list(program.slots):
        candidates += _warmed(program, devices, cache)
    candidates.sort(key=lambda candidate: FORMATS.index(candidate.origin.format))
    spirv_cache = cache if is_allowed("cache", formats) else None
    candidates += _modules(usable, slots, devices, spirv_cache)
    passed_over += _unusable_on_other_devices(usable, candidates)
    if not program.artifacts:
        passed_over.append(("prebuilt code", "no target built this program"))
    allowed = []
    for candidate in candidates:
        name, target, *_ = candidate.origin
        if is_allowed(name, formats):
            allowed.append(candidate)
        else:
            passed_over.append((str(target), f"CLKERNELS_FORMATS does not allow {name}"))
    return Found(allowed, list(dict.fromkeys(passed_over)), program, slots)


def _variable_that_adds_source(
    program: StoredProgram, slots: Sequence[Slot], device: Device
) -> str | None:
    """Find a driver's variable that adds headers, or that uses a macro whose value differs.

    POCL_EXTRA_BUILD_FLAGS can do both, and the build could follow neither.
    """
    changed = [name for name, _ in set(slots) - set(program.slots)]
    for variable, value in device.variables:
        adds_headers = any(word.startswith(("-I", "-i")) for word in value.split())
        if adds_headers or any(name in value for name in changed):
            return variable
    return None


def _usable_artifacts(
    program: StoredProgram,
    slots: Sequence[Slot],
    devices: Sequence[Device],
    formats: Collection[str],
) -> tuple[list[list[Artifact]], Reasons]:
    """List for each device the artifacts that it can use, best first, and explain the others."""
    usable = []
    passed_over = []
    for device in devices:
        where = f" on {device.name}" if len(devices) > 1 else ""
        artifacts = []
        for artifact in program.artifacts:
            reason = fit.mismatch(artifact, device)
            reason = reason or late.mismatch(artifact.requires.late, program.slots, slots)
            if artifact.format == "spirv" and "spirv" not in formats:
                reason = reason or fit.why_spirv_is_no_gain(device)
            if reason:
                passed_over.append((artifact.target + where, reason))
            else:
                artifacts.append(artifact)
        usable.append(sorted(artifacts, key=fit.preference))
    return usable, passed_over


def _binaries(usable: list[list[Artifact]], slots: Sequence[Slot]) -> Iterator[Binaries]:
    """Yield each device's best binary, then its next best, provided that all have one."""
    by_device = [[a for a in artifacts if a.format != "spirv"] for artifacts in usable]
    if not all(by_device):
        return
    for place in range(max(map(len, by_device))):
        chosen = [artifacts[min(place, len(artifacts) - 1)] for artifacts in by_device]
        worst_format = max((artifact.format for artifact in chosen), key=FORMATS.index)
        targets = "+".join(dict.fromkeys(artifact.target for artifact in chosen))
        from_driver = all(artifact.from_driver for artifact in chosen)
        yield Binaries(Origin(worst_format, targets, (), from_driver), chosen, slots)


def _warmed(
    program: StoredProgram, devices: Sequence[Device], cache: Cache
) -> Iterator[CachedBinaries]:
    if not cache.exists():
        return
    for for_image in (False, True):
        keys = [warmed_key(program, device, for_image=for_image) for device in devices]
        if all(map(cache.has, keys)):
            yield CachedBinaries(
                Origin("cache", "host"), cache, keys, program.options.flags
            )


def _modules(
    usable: list[list[Artifact]],
    slots: Sequence[Slot],
    devices: Sequence[Device],
    cache: Cache | None,
) -> Iterator[CachedBinaries | Module]:
    """Yield each SPIR-V module that all devices take, preceded by its cached binaries."""
    for module in usable[0]:
        if module.format != "spirv" or not all(module in others for others in usable):
            continue
        origin = Origin("spirv", module.target, (), module.from_driver)
        result = None
        # pyopencl caches the binaries of source builds, but not those of SPIR-V.
        if cache and not devices[0].has_its_own_cache:
            values = [slots[int(number)] for number in module.requires.late]
            content = module.digest, module.build_flags, values
            keys = [code_key(content, device) for device in devices]
            cached = origin._replace(format="cache")
            result = CachedBinaries(cached, cache, keys, module.build_flags)
            if all(map(cache.has, keys)):
                yield result
        yield Module(origin, module, slots, result)


def _unusable_on_other_devices(
    usable: list[list[Artifact]], candidates: Sequence[Candidate]
) -> Iterator[tuple[str, str]]:
    """Explain each artifact that fits one device, and yet is in no candidate."""
    offered = [c.artifact for c in candidates if isinstance(c, Module)]
    offered += [a for c in candidates if isinstance(c, Binaries) for a in c.artifacts]
    for artifacts in usable:
        for artifact in artifacts:
            if artifact not in offered:
                reason = "another device of the context has nothing of this kind"
                yield artifact.target, reason
