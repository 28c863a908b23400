"""Reads a store: `index.json`, and compressed objects that are named by their digests.

Records, sources and artifacts are all objects, so one check guards them all, and a load
reads only those that it needs. The build writes these same types.

A reader skips fields that it does not know, so a later release can add some. What a
reader must understand goes into `requires`, where an unknown field rules the artifact out.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zipfile import BadZipFile

from .errors import DamagedDataError
from .late import Slot, bind
from .options import Options
from .source import MIB, HeaderSearches, digest

FORMAT_VERSION = 2
INDEX_FILE, OBJECTS = "index.json", "objects"
OBJECT_BYTES = 256 * MIB
# The fields that a store has under another name.
STORED_AS = {"searches_by_key": "trails", "blanked": "shapes"}


class Requirements(NamedTuple):
    """What an artifact asks of a device. A field left at its default asks nothing."""

    architecture: str = ""  # sm_90, gfx1100, or an Intel IP version
    min_cuda: Sequence[int] = ()
    identity: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}  # all of the driver's that were set: their digests
    features: Mapping[str, bool] = {}  # each must be present, or absent
    opencl_versions: Sequence[int] = ()  # as in __OPENCL_VERSION__
    drivers: Sequence[str] = ()  # how the driver's name and version must start
    not_for: Mapping[str, str] = {}  # drivers that do better from source, and why
    late: Mapping[str, str] = {}  # the slots whose values it lacks: number -> type
    unknown: Sequence[str] = ()  # fields that a later release wrote


class Artifact(NamedTuple):
    """A program's code for one target."""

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
    """One text with one set of options, and all the code that was made of it."""

    key: str
    names: Sequence[str]
    options: Options
    text: str  # the digest of the expanded source
    artifacts: Sequence[Artifact]
    # For each key under which the index lists it.
    searches_by_key: Mapping[str, HeaderSearches] = {}
    slots: Sequence[Slot] = ()  # its late defines, with their values here
    left_out: Mapping[str, str] = {}  # each target that has no artifact, and why
    launches: Sequence[Launch] = ()  # for a driver that compiles at a kernel's launch

    @classmethod
    def from_bytes(cls, data: bytes) -> "ProgramRecord":
        fields = _known(json.loads(data), cls._fields)
        fields["options"] = _options(fields["options"])
        fields["slots"] = list(map(tuple, fields.get("slots", ())))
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
    text: str = ""  # the digest of the expanded source, unless defines choose its headers
    words: str = ""  # the digest of the words in its code
    stamps: Mapping[str, str] = {}  # in a development build, of each file looked for

    @classmethod
    def from_bytes(cls, data: bytes) -> "Declaration":
        fields = _known(json.loads(data), cls._fields)
        return cls(**{**fields, "options": _options(fields["options"])})


class Index:
    """The store in `root`, a folder on disk or in a zip. Raises DamagedDataError."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._objects = root / OBJECTS
        self._declarations: dict[str, Declaration] = {}
        file = root / INDEX_FILE
        try:
            self.fields = fields = json.loads(_read(file))
            if fields["version"] > FORMAT_VERSION:
                raise DamagedDataError(
                    f"{file} has format version {fields['version']}, and this "
                    f"release of setuptools-clkernels reads up to {FORMAT_VERSION}"
                )
            self.kernels: dict[str, str] = dict(fields["kernels"])  # declarations by name
            # Records by `content_key`, and by that of their texts with late defines blank.
            self.by_key: dict[str, list[str]] = dict(fields["programs"])
            self.by_blanked_key: dict[str, list[str]] = dict(fields.get("shapes", {}))
            # By the key of a text with no options: the words of its code and its headers'.
            self.words_by_text: dict[str, str] = dict(fields.get("words", {}))
            self.late: list[list[str]] = list(fields.get("late", ()))  # sets of names
            self.has_folder_marks = bool(fields.get("folder_marks"))
            self.is_of_a_checkout = bool(fields.get("checkout") or fields["project"])
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{file} is damaged ({error!r})") from None

    def read_packed(self, name: str) -> bytes:
        """Read an object as it is stored, and check it against its name."""
        if not (isinstance(name, str) and name.isalnum()):
            raise DamagedDataError(f"{self.root} refers to {name!r}, which is no object")
        file = self._objects / name
        packed = _read(file)
        if digest(packed) != name:
            raise DamagedDataError(f"{file} is damaged: it does not match its hash")
        return packed

    def read(self, name: str) -> bytes:
        """Read an object, check it and unpack it."""
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(self.read_packed(name), OBJECT_BYTES + 1)
        except zlib.error as error:
            raise DamagedDataError(f"{name} cannot be unpacked ({error})") from None
        if len(data) > OBJECT_BYTES or not inflater.eof:
            raise DamagedDataError(
                f"{name} is cut short, or unpacks past the limit of "
                f"{OBJECT_BYTES // MIB} MiB"
            )
        return data

    def code(self, artifact: Artifact, slots: Sequence[Slot]) -> bytes:
        """Read an artifact's code, and write the values of late defines into it."""
        code = self.read(artifact.digest)
        return bind(code, artifact.requires.late, slots, artifact.format)

    def declaration(self, name: str) -> Declaration:
        if name not in self._declarations:
            data = self.read(self.kernels[name])
            self._declarations[name] = Declaration.from_bytes(data)
        return self._declarations[name]

    def program(self, name: str) -> ProgramRecord:
        try:
            return ProgramRecord.from_bytes(self.read(name))
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{name} is no program record ({error!r})") from None

    def programs(self) -> Iterator[ProgramRecord]:
        names = {name: None for names in self.by_key.values() for name in names}
        return map(self.program, names)

    def source_text(self, declaration: Declaration, options: Options) -> str:
        """Return a declared kernel's text for these options, with its headers written in."""
        if declaration.text:
            return self.read(declaration.text).decode()
        if name := declaration.variants.get(options.signature):
            return self.read(self.program(name).text).decode()
        # Only a package whose kernels have `#include MACRO` has this module.
        from .expansion.declared import expanded_text

        return expanded_text(self, declaration, options)

    def edited_file(self, declaration: Declaration) -> str | None:
        """Name a file of the kernel that has changed since the build, as in a checkout."""
        return None


def encode(value: object) -> bytes:
    """Write JSON that depends on nothing but the value."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _read(file: Any) -> bytes:
    try:
        return bytes(file.read_bytes())
    except (OSError, KeyError, BadZipFile, zlib.error) as error:
        raise DamagedDataError(f"{file} is missing or unreadable ({error})") from None


def _known(data: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    stored = {name: STORED_AS.get(name, name) for name in names}
    return {name: data[key] for name, key in stored.items() if key in data}


def _options(data: Sequence[Any]) -> Options:
    defines, flags = data
    return Options(tuple(map(tuple, defines)), tuple(flags))
