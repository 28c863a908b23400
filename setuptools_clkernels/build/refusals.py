"""Finds the failures that cost users nothing, because a source build would fail as well.

Each needs evidence: the words of the vendor's own compiler, or a driver's refusal in a
recorded run. Any other failure stays a warning.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..compilers.clang.front_end import FrontEnd
from ..compilers.clang.tool import Clang, source_errors
from ..compilers.errors import CompileError, NoArtifact, ToolError
from ..compilers.questions.drivers import GPU_DIALECTS
from ..compilers.toolbox import Toolbox
from ..config.targets import Target
from ..project.programs import SourceProgram
from .jobs import Result

REFUSED_WHILE_RECORDING = "the driver refused it while it was recorded"

_NO_DOUBLES = "the GPU has no doubles"
_NO_IMAGES = "the GPU has no images"
# What ocloc, which is the driver's own compiler, says if the GPU lacks a feature.
_CAUSES_BY_OCLOC_MESSAGE = {
    r"error: .* requires (cl_khr|__opencl_c)_fp64\b.* support": _NO_DOUBLES,
    # Every GPU with doubles declares these names.
    r"error: (unknown type name|use of undeclared identifier|implicit declaration of function)"
    r" '(convert_|as_)?double(2|3|4|8|16)?(_rt[ezpn])?'": _NO_DOUBLES,
    r"Double type is not supported on this platform": _NO_DOUBLES,
    r"platform images should not be used": _NO_IMAGES,
    r"error: .* requires .*__opencl_c_images support": _NO_IMAGES,
    r"error: .* requires .*_3d_image_writes support": "the GPU cannot write 3D images",
}
# A program may test for doubles itself, and stop with `#error`. ocloc's log does not say why.
INTEL_WITHOUT_DOUBLES = (
    "icllp",
    "tgllp",
    "rkl",
    "adl-s",
    "adl-p",
    "adl-n",
    "dg1",
    "acm-g10",
)
_UNDEFINE_DOUBLES = "#undef cl_khr_fp64\n#undef __opencl_c_fp64\n"


class Refusal(NamedTuple):
    """A program that the devices of a target could not build from source either."""

    program: SourceProgram
    target: Target
    cause: str
    failure: NoArtifact


def split_off_refusals(
    results: Sequence[Result], toolbox: Toolbox
) -> tuple[list[Result], list[Refusal]]:
    """Return the results that matter to users, and the refusals among the failures."""
    kept = []
    refusals = []
    for result in results:
        program, _, target = result.job
        failure = result.outcome
        if isinstance(failure, NoArtifact) and (
            cause := _cause(program, target, failure, toolbox)
        ):
            refusals.append(Refusal(program, target, cause, failure))
        else:
            kept.append(result)
    return kept, refusals


def _cause(
    program: SourceProgram, target: Target, failure: NoArtifact, toolbox: Toolbox
) -> str | None:
    """Say why the target's devices cannot run a program, or return None if they may."""
    if isinstance(failure, ToolError):
        return None  # a crash or a time-out says nothing about the program
    if program.was_refused_for(target):
        return REFUSED_WHILE_RECORDING
    if target.vendor != "intel":
        return None
    for pattern, cause in _CAUSES_BY_OCLOC_MESSAGE.items():
        if re.search(pattern, str(failure)):
            return cause
    lacks_doubles = target.architecture in INTEL_WITHOUT_DOUBLES
    if lacks_doubles and _demands_doubles(program, failure, toolbox):
        return _NO_DOUBLES
    return None


def _demands_doubles(program: SourceProgram, failure: NoArtifact, toolbox: Toolbox) -> bool:
    """Tell whether ocloc stopped at an `#error` that only a device without doubles reaches."""
    log = str(failure)
    # The log quotes the line of each error.
    if not (isinstance(failure, CompileError) and re.search(r"#\s*error\b", log)):
        return False
    with toolbox.scratch() as folder:
        try:
            front_end = FrontEnd(Clang(toolbox), program, GPU_DIALECTS["intel"], folder)
            if front_end.errors():
                return False
            log_without_doubles = front_end.errors(_UNDEFINE_DOUBLES)
        except NoArtifact:
            return False
    messages = {error.message for error in source_errors(log_without_doubles)}
    return any(
        error.message in messages and _is_error_directive(error.message, log)
        for error in source_errors(log)
    )


def _is_error_directive(message: str, log: str) -> bool:
    return bool(re.search(rf"#\s*error\s*{re.escape(message)}", log))
