"""Reads a store: the file `index.json`, and compressed objects named by their digests.

Programs, declarations, sources and code are all objects. So one check finds damage in any
of them, and a load reads only those that it needs. The build writes these same types.

A loader is always shipped with a store of its own release, so this reads only the current
format. The plugin converts those of other releases.
"""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from zipfile import BadZipFile

from .digests import digest
from .errors import DamagedDataError, RefusedError
from .late import Slot, write_values
from .options import Options
from .source import MIB, HeaderSearches

FORMAT_VERSION = 3
INDEX_FILE = "index.json"
OBJECTS = "objects"
OBJECT_BYTES = 256 * MIB


class Requirements(NamedTuple):
    """What an artifact needs of a device. A field left at its default needs nothing."""

    architecture: str = ""  # sm_90, gfx1100, or an Intel IP version
    min_cuda: Sequence[int] = ()
    identity: Mapping[str, str] = {}  # as `Device.identity`
    variables: Mapping[str, str] = {}  # as `Device.variable_digests`; these must be equal
    features: Mapping[str, bool] = {}  # whether each must be present or absent
    opencl_versions: Sequence[int] = ()  # the allowed values of __OPENCL_VERSION__
    drivers: Sequence[str] = ()  # how the driver's name and version must start
    not_for: Mapping[str, str] = {}  # the drivers that would crash on it, and why
    # The late defines whose values the loader writes in: each slot's number and C type.
    late: Mapping[str, str] = {}


class Artifact(NamedTuple):
    """A program's code for one target."""

    target: str
    format: str
    digest: str  # the object that holds the code
    size: int  # in bytes, uncompressed
    kernels: Sequence[str]
    requires: Requirements
    build_flags: Sequence[str] = ()  # the options that the driver still needs
    producer: str = ""  # the release of the plugin that made it
    from_driver: bool = False  # the vendor's own compiler made it, and not clang
    # Where the code starts, if its object is an xz stream with the code for several GPUs.
    offset: int | None = None

    @property
    def vendor(self) -> str:
        return self.target.partition(":")[0]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Artifact":
        return cls(**{**fields, "requires": Requirements(**fields["requires"])})


class Launch(NamedTuple):
    """The shape of a kernel launch, which PoCL compiles for. An empty field means any."""

    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]  # empty if the driver chooses it
    has_offset: bool = False

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Launch":
        kernel, global_size, local_size, has_offset = fields
        return cls(kernel, tuple(global_size), tuple(local_size), has_offset)


class StoredProgram(NamedTuple):
    """One text with one set of options, and all the code that was compiled from it."""

    key: str  # the digest of its options and its text
    names: Sequence[str]  # to show to people
    options: Options
    text: str  # the object that holds the text, with its headers written in
    artifacts: Sequence[Artifact]
    text_key: str = ""  # the digest of that text, under which the index lists it
    # The headers that a caller's text must find, by the digest in that text's `TextKey`.
    searches: Mapping[str, HeaderSearches] = {}
    slots: Sequence[Slot] = ()  # its late defines, with the values that it was built for
    unread: Sequence[str] = ()  # the late defines that clang found it never uses
    left_out: Mapping[str, str] = {}  # each target that has no artifact, and why
    launches: str = ""  # the object that holds its launch shapes, if it has any

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "StoredProgram":
        fields["options"] = Options.of(*fields["options"])
        fields["slots"] = list(map(tuple, fields["slots"]))
        fields["artifacts"] = list(map(Artifact.from_json, fields["artifacts"]))
        return cls(**fields)


class Listing(NamedTuple):
    """An entry of the index, which leads from a lookup key to one program."""

    program: str  # the object that holds the StoredProgram
    slots: Sequence[Slot] = ()  # the values that were left out of the lookup key
    may_differ: Sequence[str] = ()  # the macros for which other values are worth trying


class Declaration(NamedTuple):
    """A kernel from `[tool.clkernels.kernels]`."""

    options: Options  # its defaults
    # Both as in StoredProgram. They are empty if its defines choose its headers.
    text: str
    text_key: str
    # The rest is for writing its headers into its text again.
    sources: Sequence[str] = ()
    include_dirs: Sequence[str] = ()
    files: Mapping[str, str] = {}  # the object that holds each source and header, by path
    links: Mapping[str, str] = {}  # the real file of each path that goes through a link
    left_out: Sequence[str] = ()  # the headers outside the project, which are never read

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Declaration":
        return cls(**{**fields, "options": Options.of(*fields["options"])})


class Checkout(NamedTuple):
    """Leads from a store that was built into a checkout to the project's files."""

    project: str  # the folder of pyproject.toml, relative to the store
    pyproject: str  # that file's digest at the build
    declarations: str | None  # the digest of its table of kernels
    is_editable: bool


class Index:
    """The store in `root`, a folder on disk or in a zip. Its methods raise DamagedDataError."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._declarations_read: dict[str, Declaration] = {}
        try:
            self.fields = self.read_fields()
            self.declarations: dict[str, str] = dict(self.fields["kernels"])  # by name
            self._listings: dict[str, Any] = dict(self.fields["programs"])  # by lookup key
            self.late_names: list[str] = list(self.fields["late"])  # of all its programs
            self.has_folder_marks = bool(self.fields["folder_marks"])
            checkout = self.fields["checkout"]
            self.checkout = Checkout(*checkout) if checkout else None
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{root / INDEX_FILE} is damaged ({error!r})") from None

    def read_fields(self) -> Any:
        return json.loads(_read_file(self.root / INDEX_FILE))

    def listings(self, lookup_key: str) -> list[Listing]:
        """Return the entries that the index has under a lookup key."""
        try:
            return [
                Listing(program, list(map(tuple, slots)), may_differ)
                for program, slots, may_differ in self._listings.get(lookup_key, ())
            ]
        except (ValueError, TypeError) as error:
            raise DamagedDataError(
                f"{self.root / INDEX_FILE} is damaged ({error!r})"
            ) from None

    def program(self, name: str) -> StoredProgram:
        """Read the program in the object `name`."""
        try:
            return StoredProgram.from_json(json.loads(self.read(name)))
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{name} holds no program ({error!r})") from None

    def programs(self) -> Iterator[StoredProgram]:
        """Read each program once."""
        names = (listing[0] for listings in self._listings.values() for listing in listings)
        return map(self.program, dict.fromkeys(names))

    def declaration(self, name: str) -> Declaration:
        """Read the kernel that was declared as `name`."""
        if name not in self._declarations_read:
            fields = json.loads(self.read(self.declarations[name]))
            self._declarations_read[name] = Declaration.from_json(fields)
        return self._declarations_read[name]

    def launches(self, program: StoredProgram) -> list[Launch]:
        if not program.launches:
            return []
        return list(map(Launch.from_json, json.loads(self.read(program.launches))))

    def code(self, artifact: Artifact, slots: Sequence[Slot]) -> bytes:
        """Read an artifact's code, and write the values of its late defines into it."""
        code = self.read_code(artifact)
        is_text = artifact.format == "ptx"
        return write_values(code, artifact.requires.late, slots, is_text=is_text)

    def read_code(self, artifact: Artifact) -> bytes:
        """Read an artifact's code as it was compiled. Raises RefusedError without lzma."""
        if artifact.offset is None:
            return self.read(artifact.digest)
        try:
            import lzma
        except ImportError:
            raise RefusedError("this Python was built without the module lzma") from None
        end = artifact.offset + artifact.size
        compressed = self.read_compressed(artifact.digest)
        try:
            # This stops at the artifact's end, so the code for later GPUs costs no time.
            data = lzma.LZMADecompressor().decompress(compressed, min(end, OBJECT_BYTES))
        except lzma.LZMAError as error:
            raise DamagedDataError(
                f"{artifact.digest} cannot be unpacked ({error})"
            ) from None
        if len(data) != end:
            raise DamagedDataError(
                f"{artifact.digest} lacks the code for {artifact.target}"
            )
        return data[artifact.offset :]

    def read_text(self, name: str) -> str:
        return self.read(name).decode()

    def read(self, name: str) -> bytes:
        """Read an object, check it and decompress it."""
        decompressor = zlib.decompressobj()
        try:
            data = decompressor.decompress(self.read_compressed(name), OBJECT_BYTES + 1)
        except zlib.error as error:
            raise DamagedDataError(f"{name} cannot be unpacked ({error})") from None
        if len(data) > OBJECT_BYTES or not decompressor.eof:
            raise DamagedDataError(
                f"{name} is cut short, or unpacks past the limit of "
                f"{OBJECT_BYTES // MIB} MiB"
            )
        return data

    def read_compressed(self, name: str) -> bytes:
        """Read an object as it is stored, and check that its digest is its name."""
        if not (isinstance(name, str) and name.isalnum()):
            raise DamagedDataError(f"{self.root} refers to {name!r}, which is no object")
        file = self.root / OBJECTS / name
        data = _read_file(file)
        if digest(data) != name:
            raise DamagedDataError(f"{file} is damaged: it does not match its hash")
        return data


def _read_file(file: Any) -> bytes:
    try:
        return bytes(file.read_bytes())
    except (OSError, KeyError, BadZipFile, zlib.error) as error:
        raise DamagedDataError(f"{file} is missing or unreadable ({error})") from None
