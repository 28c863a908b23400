"""Edits a wheel's METADATA and WHEEL files, keeping the lines that need no change."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..build.embed import FOLDER

_END_OF_HEADERS = re.compile(rb"(?m)^\r?\n|\Z")
_OUR_LICENCE_FILE = re.compile(rb"(?m)^License-File: .*/%s/.*\n" % FOLDER.encode())
_ANY_LICENCE_FILE = re.compile(rb"(?mi)^License-File:")
_VERSION_WITHOUT_LICENCE_FILES = re.compile(
    rb"(?mi)^(Metadata-Version: *)(1\.\d|2\.[0-3])\b"
)
_PURE_TAG = re.compile(rb"(?m)^(Tag: \S+-)any\b")


def with_licence_files(metadata: bytes, paths: Sequence[str]) -> bytes:
    """Return METADATA that lists these licence files, in place of those of an earlier run."""
    headers, *_ = _END_OF_HEADERS.split(metadata, maxsplit=1)
    description = metadata[len(headers) :]
    line_end = b"\r\n" if headers.endswith(b"\r\n") else b"\n"
    if not headers.endswith(b"\n"):
        headers += line_end

    headers = _OUR_LICENCE_FILE.sub(b"", headers)
    # Version 2.4 introduced the field. An older wheel that has the field anyway keeps its
    # version, because its own licence files are not where 2.4 requires them.
    if not _ANY_LICENCE_FILE.search(headers):
        headers = _VERSION_WITHOUT_LICENCE_FILES.sub(rb"\g<1>2.4", headers)
    for path in paths:
        headers += f"License-File: {path}".encode() + line_end
    return headers + description


def with_platform(wheel_file: bytes, platform: str) -> bytes:
    """Return the WHEEL file of a pure wheel, with `platform` in place of `any` in its tags."""
    return _PURE_TAG.sub(rb"\g<1>" + platform.encode(), wheel_file)
