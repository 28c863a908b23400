"""What the index says of programs and artifacts. The build writes these same types.

A reader skips fields that it does not know, so a later release can add some. What a
reader must understand goes into `requires`, where an unknown field rules the artifact out.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..source.options import Options
from ..source.searches import HeaderSearches

PYOPENCL_HEADERS = "<pyopencl>"  # stands for that folder in a declaration's paths
# The fields that a store has under another name.
_STORED_AS = {"searches_by_key": "trails", "blanked": "shapes"}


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


class Launch(NamedTuple):
    """A launch shape to prebuild. An empty field stands for any."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]  # empty where the driver chooses
    has_offset: bool = False

    @classmethod
    def from_json(cls, data: Sequence[Any]) -> "Launch":
        kernel, global_size, local_size, has_offset = data
        return cls(kernel, tuple(global_size), tuple(local_size), has_offset)


class ProgramRecord(NamedTuple):
    key: str
    names: Sequence[str]
    options: Options
    text: str  # the digest of the expanded source
    artifacts: Sequence[Artifact]
    searches_by_key: Mapping[
        str, HeaderSearches
    ] = {}  # for each key under which the index lists it
    slots: Sequence[tuple[str, str]] = ()  # its late defines, with their values here
    left_out: Mapping[str, str] = {}  # each target that has no artifact, and why
    launches: Sequence[Launch] = ()  # for a driver that compiles at a kernel's launch

    def to_bytes(self) -> bytes:
        artifacts = [artifact.to_json() for artifact in self.artifacts]
        return encode({**_as_stored(self._asdict()), "artifacts": artifacts})

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProgramRecord":
        fields = _known(json.loads(data), cls._fields)
        fields["options"] = _options(fields["options"])
        fields["launches"] = list(map(Launch.from_json, fields.get("launches", ())))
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
    blanked: Mapping[str, Sequence[str]] = {}  # as `variants`, with those left blank
    stamps: Mapping[str, str] = {}  # in a development build, of each file looked for

    def to_bytes(self) -> bytes:
        return encode(_as_stored(self._asdict()))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Declaration":
        fields = _known(json.loads(data), cls._fields)
        return cls(**{**fields, "options": _options(fields["options"])})


def encode(value: object) -> bytes:
    """JSON that depends on nothing but the value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _known(data: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    stored = {name: _STORED_AS.get(name, name) for name in names}
    return {name: data[key] for name, key in stored.items() if key in data}


def _as_stored(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {_STORED_AS.get(name, name): value for name, value in fields.items()}


def _options(data: Sequence[Any]) -> Options:
    defines, flags = data
    return Options(tuple(map(tuple, defines)), tuple(flags))
