"""Finds the cause of a failure in ocloc's log, where it follows all the warnings."""

from __future__ import annotations

import re

from ..clang.tool import short_log, source_errors
from ..errors import CompileError, UnsupportedError

_WARNING = re.compile(
    r"""
    ^ (?: \S.*:\d+:\d+:\  )? (?: warning | note ): .* \n
    (?: .* \n [ ~]* \^ [ ~]* \n )?  # the line of source, and a mark under it
    (?: [ \t] .* \n )*              # a suggested fix
    """,
    re.MULTILINE | re.VERBOSE,
)
_ERROR = re.compile(r"^(?:\S.*:\d+:\d+: )?(?:fatal )?error: ", re.MULTILINE)
_SUMMARY = "Build failed"  # the rest of the log is an error code and the command


def error_from(log: str) -> CompileError | UnsupportedError:
    """Make an error that starts with the cause. It is a CompileError if the source is at fault."""
    diagnostics, _, _ = f"\n{log}".partition(f"\n{_SUMMARY}")
    rest = _WARNING.sub("", f"{diagnostics}\n").strip()
    if first_error := _ERROR.search(rest):
        cause = rest[first_error.start() :]
    else:
        # Some errors are not marked as such: "For PVC platform images should not be used".
        _, _, cause = rest.rpartition("\n\n")
    message = short_log(cause) or "ocloc failed, and gave no reason"
    if source_errors(cause):
        return CompileError(message)
    return UnsupportedError(message)
