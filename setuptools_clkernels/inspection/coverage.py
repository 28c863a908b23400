"""Which of the programs that a command built an index would serve on a device."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..project.programs import SourceProgram, label
from ..project.recordings import MAIN, Recording
from ..recorder.observation import Seen
from ..recorder.profiles import Profile, built_in
from ..runtime.source import trails
from ..runtime.source.options import Options
from ..runtime.store import lookup
from ..runtime.store.index import Index
from ..runtime.store.selection import select_match
from .nearest import Nearest, describe_options


class Coverage(NamedTuple):
    programs: int
    misses: list[tuple[str, str]]  # a kernel, and why

    @property
    def prebuilt(self) -> int:
        return self.programs - len(self.misses)

    @property
    def percentage(self) -> float:
        return 100 * self.prebuilt / self.programs if self.programs else 0

    def __str__(self) -> str:
        return f"{self.prebuilt} of {self.programs} programs prebuilt ({int(self.percentage)}%)"

    def to_json(self) -> dict[str, Any]:
        misses = [{"kernel": kernel, "reason": reason} for kernel, reason in self.misses]
        return {"programs": self.programs, "prebuilt": self.prebuilt, "misses": misses}


def default_profiles(index: Index) -> str:
    vendors = {a.vendor for record in index.programs() for a in record.artifacts}
    return ",".join([name for name in built_in() if name in vendors] or built_in())


def coverage(index: Index, programs: Sequence[Seen], profile: Profile) -> Coverage:
    """It chooses as the loader does, short of handing the code to a driver."""
    judge = _Judge(index, profile)
    reasons = ((seen.kernel, judge.miss(seen)) for seen in programs)
    return Coverage(len(programs), [(kernel, why) for kernel, why in reasons if why])


class _Judge:
    def __init__(self, index: Index, profile: Profile) -> None:
        self.index, self.profile = index, profile
        self.nearest = Nearest(index)

    def miss(self, seen: Seen) -> str | None:
        """Why the program would build from source, or None if it would not."""
        if seen.recording:
            return self._of_text(seen.recording, seen.recording.program(seen.kernel))
        if seen.declared:
            return self._of_declared(seen.kernel, seen.declared[1])
        return f"it cannot be prebuilt: {seen.skipped}"

    def _of_text(self, recording: Recording, program: SourceProgram) -> str | None:
        def has_the_headers(match: lookup.Match) -> bool:
            if not match.record.trails:  # version 1 of the index has none
                return match.record.key == program.key
            return trails.is_followed(match.trail, recording.find)

        found = lookup.by_text(self.index, recording.files[MAIN], program.options)
        if matches := list(filter(has_the_headers, found)):
            return self._of_matches(matches)
        remedy = f"record it with `clkernels record --as {self.profile.name}`"
        remedy += ", or yield it from `generators`"
        return self.nearest.explain(program, recording.files[MAIN], remedy)

    def _of_declared(self, name: str, options: Options) -> str | None:
        if name not in self.index.kernels:
            return "the package does not declare it; list it in [tool.clkernels.kernels]"
        declaration = self.index.declaration(name)
        if matches := list(lookup.by_declaration(self.index, declaration, options)):
            return self._of_matches(matches)
        variants = [self.index.program(digest) for digest in declaration.variants.values()]
        return describe_options(name, variants, options, "add it to the kernel's `matrix`")

    def _of_matches(self, matches: Iterable[lookup.Match]) -> str | None:
        first = None
        vendors = {fit.partition(":")[0] for fit in self.profile.fits}
        for match in matches:
            fitting, rejected = select_match(match, self.profile.device)
            if fitting:
                return None
            name = label(match.record.names[0], match.record.options)
            for artifact, why in rejected:
                if not first and artifact.vendor in vendors - {"host"}:
                    first = (
                        f"the nearest prebuilt program is {name}; {artifact.target}: {why}"
                    )
        return first or (
            f"it is in the package, with no code for this device: build it for "
            f"{' or '.join(sorted(vendors - {'host'})) or 'host'}, record it with --as "
            f"{self.profile.name}, and read the build's warnings"
        )
