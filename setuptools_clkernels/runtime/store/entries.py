"""What the index says of programs and artifacts. The build writes these same types."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..source.options import Options

PYOPENCL_HEADERS = "<pyopencl>"  # stands for that folder in a declaration's paths


class Requirements(NamedTuple):
    """What an artifact asks of a device. A field left at its default asks nothing."""

    architecture: str = ""  # sm_90, gfx1100, or an Intel IP version
    min_cuda: Sequence[int] = ()
    identity: Mapping[str, str] = {}
    features: Mapping[str, bool] = {}  # each must be present, or absent
    opencl_versions: Sequence[int] = ()  # as in __OPENCL_VERSION__


class Artifact(NamedTuple):
    target: str
    format: str
    digest: str
    size: int  # unpacked
    kernels: Sequence[str]
    requires: Requirements
    build_flags: Sequence[str] = ()  # options that the driver still applies

    @property
    def vendor(self) -> str:
        return self.target.partition(":")[0]

    def to_json(self) -> dict[str, Any]:
        asked = {key: value for key, value in self.requires._asdict().items() if value}
        return {**self._asdict(), "requires": asked}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Artifact:
        return cls(**{**data, "requires": Requirements(**data["requires"])})


class ProgramRecord(NamedTuple):
    key: str
    names: Sequence[str]
    options: Options
    text: str  # the digest of the expanded source
    artifacts: Sequence[Artifact]

    def to_bytes(self) -> bytes:
        artifacts = [artifact.to_json() for artifact in self.artifacts]
        return encode({**self._asdict(), "artifacts": artifacts})

    @classmethod
    def from_bytes(cls, data: bytes) -> ProgramRecord:
        fields = json.loads(data)
        fields["options"] = _options(fields["options"])
        fields["artifacts"] = [Artifact.from_json(a) for a in fields["artifacts"]]
        return cls(**fields)


class Declaration(NamedTuple):
    """A named kernel, with all that a source build with other defines needs."""

    sources: Sequence[str]
    include_dirs: Sequence[str]
    files: Mapping[str, str]  # path -> digest
    options: Options  # of the default variant
    variants: Mapping[str, str]  # Options.signature -> digest of a ProgramRecord

    def to_bytes(self) -> bytes:
        return encode(self._asdict())

    @classmethod
    def from_bytes(cls, data: bytes) -> Declaration:
        fields = json.loads(data)
        return cls(**{**fields, "options": _options(fields["options"])})


def encode(value: object) -> bytes:
    """JSON that depends on nothing but the value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _options(data: Sequence[Any]) -> Options:
    defines, flags = data
    return Options(tuple(map(tuple, defines)), tuple(flags))
