"""Reads and writes PoCL's program binaries.

A binary has a header, the program's bitcode, and a record for each kernel. A record ends
with the kernel's compiled code, as files that PoCL unpacks into the program's cache folder.
"""

import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

_KNOWN_VERSIONS = range(8, 13)  # those of PoCL 3.0 to 7.2
_HEADER = struct.Struct("<8s8sII")  # magic, device, version, number of kernels
_RECORD_SIZES = struct.Struct("<QQ")  # of a kernel's whole record, and of its files
_LENGTH = struct.Struct("<I")  # before each string
_NAME_OFFSET = 4  # in a kernel's description
# After the name: the numbers of arguments and of local arrays, and the required size.
_COUNTS = struct.Struct("<II3Q")
_FLAGS = struct.Struct("<II")  # of the arguments, and of the optional fields that follow
_HAS_SUB_GROUP_FIELDS = 1 << 2
_HAS_WORK_GROUP_FIELDS = 1 << 1
_FOLDER = re.compile(rb"[A-P]{2}/[A-P]{37}")


class UnknownFormatError(Exception):
    """The data is not a binary of a PoCL release that we know."""


class Kernel(NamedTuple):
    """A kernel's record."""

    description: bytes  # its name, arguments and attributes
    files: Mapping[str, bytes]  # by path in the program's folder, such as "/k/0-0-0/k.so"

    @property
    def name(self) -> str:
        name, _ = _read_string(self.description, _NAME_OFFSET)
        return name.decode()

    def with_preferred_multiple(self, multiple: int) -> "Kernel":
        """Return a copy with this PREFERRED_WORK_GROUP_SIZE_MULTIPLE, if the record has one.

        PoCL 7.1 stores 0 for a kernel with local arrays. That kernel then reports 0, unlike
        after a source build, and a caller such as pyFAI takes it as a local size.
        """
        _, position = _read_string(self.description, _NAME_OFFSET)
        _, local_arrays, *_ = _COUNTS.unpack_from(self.description, position)
        position += _COUNTS.size + 8 * local_arrays
        _, position = _read_string(self.description, position)  # the attributes
        _, flags = _FLAGS.unpack_from(self.description, position)  # always 0 before PoCL 4
        if not flags & _HAS_WORK_GROUP_FIELDS:
            return self
        position += _FLAGS.size
        if flags & _HAS_SUB_GROUP_FIELDS:
            position += 8
        description = bytearray(self.description)
        struct.pack_into("<I", description, position + 4, multiple)  # the second field
        return self._replace(description=bytes(description))

    def to_bytes(self) -> bytes:
        files = b"".join(
            _string(path.encode()) + _string(content)
            for path, content in sorted(self.files.items())
        )
        size = _RECORD_SIZES.size + len(self.description) + len(files)
        return _RECORD_SIZES.pack(size, len(files)) + self.description + files


class Binary(NamedTuple):
    """A whole binary."""

    start: bytes  # the header and the bitcode
    kernels: list[Kernel]

    @classmethod
    def parse(cls, data: bytes) -> "Binary":
        """Split a binary into its parts. Raises UnknownFormatError."""
        try:
            magic, _, version, count = _HEADER.unpack_from(data)
            if magic != b"poclbin\0" or version not in _KNOWN_VERSIONS:
                raise UnknownFormatError
            # The header's length differs between versions. The bitcode's file follows it.
            _, position = _read_string(data, data.index(_string(b"/program.bc")))
            _, position = _read_string(data, position)
            start = data[:position]
            kernels = []
            for _ in range(count):
                kernel, position = _read_kernel(data, position)
                kernels.append(kernel)
        except (struct.error, ValueError):
            raise UnknownFormatError from None
        if position != len(data) or not _FOLDER.search(start):
            raise UnknownFormatError
        return cls(start, kernels)

    def in_folder(self, folder: str) -> "Binary":
        """Return a copy that PoCL unpacks into `folder`, whose name has 40 characters."""
        return self._replace(start=_FOLDER.sub(folder.encode(), self.start, count=1))

    def to_bytes(self) -> bytes:
        magic, device, version, _ = _HEADER.unpack_from(self.start)
        header = _HEADER.pack(magic, device, version, len(self.kernels))
        records = map(Kernel.to_bytes, self.kernels)
        return b"".join([header, self.start[_HEADER.size :], *records])


def _read_kernel(data: bytes, start: int) -> tuple[Kernel, int]:
    """Return the record at `start`, and the position after it."""
    size, files_size = _RECORD_SIZES.unpack_from(data, start)
    end = start + size
    position = end - files_size
    description = data[start + _RECORD_SIZES.size : position]
    files = {}
    while position < end:
        path, position = _read_string(data, position)
        content, position = _read_string(data, position)
        files[path.decode()] = content
    return Kernel(description, files), position


def _read_string(data: bytes, position: int) -> tuple[bytes, int]:
    """Return the string at `position`, and the position after it."""
    (length,) = _LENGTH.unpack_from(data, position)
    start = position + _LENGTH.size
    return data[start : start + length], start + length


def _string(content: bytes) -> bytes:
    return _LENGTH.pack(len(content)) + content
