"""Reads and writes captures. A capture is the PTX that NVIDIA's driver made of a program."""

from __future__ import annotations

import base64
import json
import lzma
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from ..errors import ConfigError
from ..runtime.cache import write_whole
from ..runtime.digests import digest, encode
from ..runtime.source import MIB
from ..runtime.store import OBJECT_BYTES
from .names import kernel_names, plain_name
from .programs import SourceProgram

FORMAT_VERSION = 1
SUFFIX = ".capture.json"
_KEY_DIGITS_IN_NAME = 12


class DamagedCaptureError(ConfigError):
    """A capture's file was damaged or edited after it was written."""


@dataclass(frozen=True)
class Capture:
    """The result of building one program with NVIDIA's driver, and the facts it depends on."""

    key: str  # the program's key
    driver: str  # the driver's version
    gpu: str
    architecture: str  # such as sm_90
    opencl_version: int
    features: Mapping[str, bool]  # the device's features that the program could test for
    # The compiler's macros that the program could test for. None means undefined.
    macros: Mapping[str, int | str | None]
    refusal: str | None  # the build log, if the driver refused the program
    code: Sequence[str]  # the compressed PTX, from `packed`

    @cached_property
    def digest(self) -> str:
        """A hash of the fields. It does not depend on the file's layout or line endings."""
        return digest(encode(asdict(self)))

    @property
    def ptx(self) -> str:
        """The decompressed PTX."""
        compressed = base64.b64decode("".join(self.code))
        return lzma.LZMADecompressor().decompress(compressed, OBJECT_BYTES).decode()


def packed(ptx: str) -> list[str]:
    """Compress PTX to about a tenth of its size, and return it as lines of base64.

    The result is text because git and sdists treat text the same way on every platform.
    """
    compressed = lzma.compress(ptx.encode())
    return base64.encodebytes(compressed).decode().splitlines()


def file_name(program: SourceProgram) -> str:
    """Return the name of the file for a program's capture."""
    kernel = kernel_names(program.text, program.options)[0]
    return f"{plain_name(kernel)}-{program.key[:_KEY_DIGITS_IN_NAME]}{SUFFIX}"


def files_in(folder: Path) -> list[Path]:
    """Return the capture files in a folder, sorted by name."""
    return sorted(folder.glob(f"*{SUFFIX}"))


def by_key(files: Iterable[Path]) -> dict[str, Capture]:
    """Read capture files, and return them by program key. The first for each key is kept."""
    captures = [read(file) for file in files]
    return {capture.key: capture for capture in reversed(captures)}


def read(file: Path) -> Capture:
    """Read a capture file and check its hash.

    Raises DamagedCaptureError, or ConfigError if a later release wrote the file.
    """
    try:
        if file.stat().st_size > OBJECT_BYTES:
            raise ValueError(f"it is over {OBJECT_BYTES // MIB} MiB")
        fields = dict(json.loads(file.read_bytes()))
        version = fields.pop("version")
        if version > FORMAT_VERSION:
            raise ConfigError(
                f"{file} has format version {version}; upgrade setuptools-clkernels to read it"
            )
        if version != FORMAT_VERSION or fields.pop("digest") != digest(encode(fields)):
            raise ValueError("it does not match its hash")
        return Capture(**{name: fields[name] for name in Capture.__dataclass_fields__})
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedCaptureError(
            f"the capture {file} is damaged or was edited ({error}); restore it, or make it "
            "again with `clkernels capture`"
        ) from None


def write(file: Path, capture: Capture) -> None:
    """Write a capture file, with the format version and a hash of the content."""
    fields = {"version": FORMAT_VERSION, "digest": capture.digest, **asdict(capture)}
    text = json.dumps(fields, indent=1) + "\n"
    write_whole(file, text.encode())
