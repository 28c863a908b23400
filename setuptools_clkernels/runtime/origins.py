"""Remembers where each program's code came from."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import os
from typing import TYPE_CHECKING, NamedTuple

from .core.opencl import internals
from .meeting import shared

if TYPE_CHECKING:
    import pyopencl as cl

ATTRIBUTE = "_clkernels_origin"


class Origin(NamedTuple):
    """Where a program's code came from, and why nothing better served."""

    format: str  # "native", "ptx", "spirv", "cache" or "source"
    target: str | None = None  # such as "nvidia:sm_90"
    passed_over: tuple[tuple[str, str], ...] = ()  # (what, why)
    from_driver: bool = True  # the vendor's own compiler made the code, and not clang

    def __str__(self) -> str:
        head = f"{self.format} ({self.target})" if self.target else self.format
        reasons = (f"  passed over {what}: {why}" for what, why in self.passed_over)
        maker = "the vendor's own compiler" if self.from_driver else "clang"
        return "\n".join((head, *[f"  compiled by {maker}"] * bool(self.target), *reasons))


def missed(reason: str) -> Origin:
    return Origin("source", None, (("prebuilt code", reason),))


def announce(name: str, found: Origin) -> None:
    """Log a choice. Raises NoArtifactError for a source build that is not allowed."""
    if found.format == "source" and os.environ.get("CLKERNELS_FORMATS"):
        from .core.errors import NoArtifactError
        from .core.store.selection import allowed_formats

        if "source" not in allowed_formats():
            reasons = "".join(f"\n  {what}: {why}" for what, why in found.passed_over)
            raise NoArtifactError(
                f"{name}: nothing prebuilt can be used. Add `source` to "
                f"CLKERNELS_FORMATS, or unset it, to build from source.{reasons}"
            )
    log(name, found)


def log(name: str, found: Origin) -> None:
    import logging

    logging.getLogger("clkernels").info("%s: %s", name, found)


def remember(program: "cl.Program", found: Origin) -> None:
    vars(program)[ATTRIBUTE] = shared.origins[program.int_ptr] = found


def origin(built: "cl.Program | cl.Kernel") -> Origin:
    """Where the code of a built program, or of a kernel, came from.

    Printed, the result also lists each artifact that was passed over, with the reason.
    Raises ValueError for a program that is not built, or that no loader knows.
    """
    import pyopencl as cl

    found: Origin | None = vars(built).get(ATTRIBUTE)
    if found:
        return found
    try:
        program = built.program if isinstance(built, cl.Kernel) else built
    except cl.Error:  # Intel's CPU driver, once the program has been dropped
        from .core.opencl.c_api import program_of

        if found := shared.origins.get(program_of(built.int_ptr)):
            return found
        raise ValueError("this kernel's program is gone; keep it, to ask this") from None
    if internals.is_surely_unbuilt(program):
        raise ValueError("this program has not been built; call its build() first")
    found = shared.origins.get(program.int_ptr)
    # A driver reuses handles, so an entry may be of an earlier program.
    if internals.source_of(built) or program.get_info(cl.program_info.SOURCE):
        return found if found and found.format == "source" else Origin("source")
    if found is None:
        raise ValueError("this program was not loaded through this package")
    return found
