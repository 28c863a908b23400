"""What the index says of programs and artifacts. The build writes these same types.

A reader skips fields that it does not know, so a later release can add some. What a
reader must understand goes into `requires`, where an unknown field rules the artifact out.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..quick_json import decoded
from ..source.options import Options

PYOPENCL_HEADERS = "<pyopencl>"  # stands for that folder in a declaration's paths
Trail = Sequence[
    tuple[int, str, int, str]
]  # as in source/trails.py, which a load may not need


class Requirements(NamedTuple):
    """What an artifact asks of a device. A field left at its default asks nothing."""

    architecture: str = ""  # sm_90, gfx1100, or an Intel IP version
    min_cuda: Sequence[int] = ()
    identity: Mapping[str, str] = {}
    features: Mapping[str, bool] = {}  # each must be present, or absent
    opencl_versions: Sequence[int] = ()  # as in __OPENCL_VERSION__
    drivers: Sequence[str] = ()  # how the driver's name and version must start
    not_for: Mapping[str, str] = {}  # drivers that do better from source, and why
    late: Mapping[str, str] = {}  # the slots whose values it lacks: number -> type
    unknown: Sequence[str] = ()  # fields that a later release wrote


class Artifact(NamedTuple):
    target: str
    format: str
    digest: str
    size: int  # unpacked
    kernels: Sequence[str]
    requires: Requirements
    build_flags: Sequence[str] = ()  # options that the driver still applies
    producer: str = "0.1.0"  # the release that made it; that one did not say
    from_driver: bool = False  # the vendor's own compiler made it, and not clang

    @property
    def vendor(self) -> str:
        return self.target.partition(":")[0]

    def to_json(self) -> dict[str, Any]:
        asked = {key: value for key, value in self.requires._asdict().items() if value}
        return {**self._asdict(), "requires": asked}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Artifact":
        asked = _known(data["requires"], Requirements._fields)
        asked.setdefault("unknown", tuple(sorted(data["requires"].keys() - asked.keys())))
        fields = {**_known(data, cls._fields), "requires": Requirements(**asked)}
        # Before 0.3.0 the target told it.
        fields.setdefault("from_driver", fields["target"].startswith(("host", "intel")))
        return cls(**fields)


class ProgramRecord(NamedTuple):
    key: str
    names: Sequence[str]
    options: Options
    text: str  # the digest of the expanded source
    artifacts: Sequence[Artifact]
    trails: Mapping[str, Trail] = {}  # for each key under which the index lists it
    slots: Sequence[tuple[str, str]] = ()  # its late defines, with their values here

    def to_bytes(self) -> bytes:
        artifacts = [artifact.to_json() for artifact in self.artifacts]
        return encode({**self._asdict(), "artifacts": artifacts})

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProgramRecord":
        fields = _known(decoded(data), cls._fields)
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
    links: Mapping[str, str] = {}  # a path as searched -> the file, where links decide
    late: Sequence[str] = ()  # the names of its late defines
    shapes: Mapping[str, Sequence[str]] = {}  # as `variants`, with those left blank
    stamps: Mapping[str, str] = {}  # in a development build, of each file looked for

    def to_bytes(self) -> bytes:
        return encode(self._asdict())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Declaration":
        fields = _known(decoded(data), cls._fields)
        return cls(**{**fields, "options": _options(fields["options"])})


def encode(value: object) -> bytes:
    """JSON that depends on nothing but the value."""
    import json

    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _known(data: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: data[name] for name in names if name in data}


def _options(data: Sequence[Any]) -> Options:
    defines, flags = data
    return Options(tuple(map(tuple, defines)), tuple(flags))
