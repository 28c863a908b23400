"""Remembers where each program's code came from."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
from typing import TYPE_CHECKING, NamedTuple

from .opencl import internals

if TYPE_CHECKING:
    import pyopencl as cl

ATTRIBUTE = "_clkernels_origin"


class Origin(NamedTuple):
    format: str  # "native", "ptx", "spirv", "cache" or "source"
    target: str | None = None  # such as "nvidia:sm_90"
    passed_over: tuple[tuple[str, str], ...] = ()  # (what, why)
    from_driver: bool = True  # the vendor's own compiler made the code, and not clang

    def __str__(self) -> str:
        head = f"{self.format} ({self.target})" if self.target else self.format
        reasons = (f"  passed over {what}: {why}" for what, why in self.passed_over)
        maker = "the vendor's own compiler" if self.from_driver else "clang"
        return "\n".join((head, *[f"  compiled by {maker}"] * bool(self.target), *reasons))


# By OpenCL handle, since a kernel can outlive its program's Python object.
_by_handle: dict[int, Origin] = {}


def remember(program: "cl.Program", found: Origin) -> None:
    vars(program)[ATTRIBUTE] = _by_handle[program.int_ptr] = found


def pass_on(program: "cl.Program", kernel: "cl.Kernel") -> "cl.Kernel":
    """Intel's CPU driver cannot name a kernel's program once that has been dropped."""
    vars(kernel)[ATTRIBUTE] = vars(program).get(ATTRIBUTE)
    return kernel


def origin(built: "cl.Program | cl.Kernel") -> Origin:
    """Where the code of a built program, or of a kernel, came from.

    Printed, the result also lists each artifact that was passed over, with the reason.
    Raises ValueError for a program that is not built, or that another package loaded.
    """
    import pyopencl as cl

    found: Origin | None = vars(built).get(ATTRIBUTE)
    if found:
        return found
    try:
        program = built.program if isinstance(built, cl.Kernel) else built
    except cl.Error:
        raise ValueError("this kernel's program is gone; keep it, to ask this") from None
    if internals.is_surely_unbuilt(program):
        raise ValueError("this program has not been built; call its build() first")
    found = _by_handle.get(program.int_ptr)
    # A driver reuses handles, so an entry may be of an earlier program.
    if internals.source_of(built) or program.get_info(cl.program_info.SOURCE):
        return found if found and found.format == "source" else Origin("source")
    if found is None:
        raise ValueError("this program was not loaded through this package")
    return found
