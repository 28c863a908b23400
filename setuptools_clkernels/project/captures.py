"""Reads and writes captures: the files with what NVIDIA's driver made of each program."""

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


class DamagedCaptureError(ConfigError):
    """A capture is not what was written."""


@dataclass(frozen=True)
class Capture:
    key: str  # the program's
    driver: str  # its version
    gpu: str
    architecture: str  # such as sm_90
    opencl_version: int
    features: Mapping[str, bool]  # of the device, as far as the program could ask
    macros: Mapping[str, int | str | None]  # the same, of the compiler; None is undefined
    refusal: str | None  # the log, if the driver refused the program
    code: Sequence[str]  # see `packed`

    @cached_property
    def digest(self) -> str:
        """Hash the values, so that line ends and formatters change nothing."""
        return digest(encode(asdict(self)))

    @property
    def ptx(self) -> str:
        data = base64.b64decode("".join(self.code))
        return lzma.LZMADecompressor().decompress(data, OBJECT_BYTES).decode()


def packed(ptx: str) -> list[str]:
    """Compress PTX into lines of text.

    A tenth of the size, and still text, which git and sdists treat alike everywhere.
    """
    return base64.encodebytes(lzma.compress(ptx.encode())).decode().splitlines()


def file_name(program: SourceProgram) -> str:
    kernel = kernel_names(program.text, program.options)[0]
    return f"{plain_name(kernel)}-{program.key[:12]}{SUFFIX}"


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))


def by_key(files: Iterable[Path]) -> dict[str, Capture]:
    """Read captures by their programs' keys. Of two for one program, the first counts."""
    return {capture.key: capture for capture in reversed(list(map(read, files)))}


def read(file: Path) -> Capture:
    """Read a capture. Raises DamagedCaptureError, or ConfigError for a later release's file."""
    try:
        if file.stat().st_size > OBJECT_BYTES:
            raise ValueError(f"it is over {OBJECT_BYTES // MIB} MiB")
        fields = dict(json.loads(file.read_bytes()))
        if (version := fields.pop("version")) > FORMAT_VERSION:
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
    fields = {"version": FORMAT_VERSION, "digest": capture.digest, **asdict(capture)}
    write_whole(file, f"{json.dumps(fields, indent=1)}\n".encode())
