"""Compresses a program's code for one vendor's GPUs together, since most of it repeats."""

from __future__ import annotations

import lzma
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..compilers.toolbox import Toolbox
from ..runtime.digests import digest
from ..runtime.fit import preference
from ..runtime.source import MIB
from ..runtime.store import Artifact, Index
from .parallel import in_parallel
from .store import Code

# A load may have to unpack a whole group, which takes about 5 ms for each MiB.
_GROUP_BYTES = 16 * MIB
_SMALLEST_DICTIONARY = 4096


def group_all(
    artifacts: Mapping[str, Sequence[Code]], toolbox: Toolbox
) -> dict[str, list[Code]]:
    """Return the same code by program key, with related artifacts sharing one object."""

    def group_program(key: str) -> list[Code]:
        groups = _groups_of(artifacts[key])
        return [code for group in groups for code in _in_one_object(group, toolbox)]

    keys = list(artifacts)
    return dict(zip(keys, in_parallel(group_program, keys, "compressing"), strict=True))


def stored_groups(artifacts: Iterable[Artifact]) -> list[list[Artifact]]:
    """Divide stored artifacts into those that were compressed together, for `read_group`."""
    groups = defaultdict(list)
    for position, artifact in enumerate(artifacts):
        is_alone = artifact.offset is None
        groups[position if is_alone else artifact.digest].append(artifact)
    return list(groups.values())


def read_group(index: Index, group: Sequence[Artifact]) -> list[bytes]:
    """Read the code of each artifact in a group, unpacking their object only once.

    Raises DamagedDataError.
    """
    if len(group) == 1:
        return [index.read_code(group[0])]
    last = max(group, key=lambda artifact: _place_of(artifact).stop)
    whole = index.read_code(last._replace(offset=0, size=_place_of(last).stop))
    return [whole[_place_of(artifact)] for artifact in group]


def _place_of(artifact: Artifact) -> slice:
    assert artifact.offset is not None
    return slice(artifact.offset, artifact.offset + artifact.size)


def _groups_of(codes: Sequence[Code]) -> list[list[Code]]:
    """Divide one program's code by vendor, and again where a group would grow too large."""
    by_vendor = defaultdict(list)
    # The newest GPUs come first, since a load unpacks everything before its own code.
    for code in sorted(codes, key=lambda c: (preference(c.artifact), c.artifact.target)):
        by_vendor[code.artifact.vendor].append(code)
    # A CPU driver's binaries are large, and are quickest to load as they are.
    groups = [[code] for code in by_vendor.pop("host", [])]
    for of_vendor in by_vendor.values():
        groups.append([])
        for code in of_vendor:
            size = sum(member.artifact.size for member in groups[-1])
            if size and size + code.artifact.size > _GROUP_BYTES:
                groups.append([])
            groups[-1].append(code)
    return groups


def _in_one_object(group: Sequence[Code], toolbox: Toolbox) -> list[Code]:
    if len(group) == 1:
        return list(group)

    def compress_together() -> bytes:
        whole = b"".join(zlib.decompress(code.data) for code in group)
        # The dictionary spans all of it, so that every repeat is found.
        dictionary = max(len(whole), _SMALLEST_DICTIONARY)
        filters = [{"id": lzma.FILTER_LZMA2, "dict_size": dictionary}]
        # The loader checks the object's digest, so xz needs no checksum of its own.
        return lzma.compress(whole, check=lzma.CHECK_NONE, filters=filters)

    key = ["group", *(code.artifact.digest for code in group)]
    data, _ = toolbox.cached(key, compress_together)
    name = digest(data)
    grouped = []
    offset = 0
    for artifact, _ in group:
        grouped.append(Code(artifact._replace(digest=name, offset=offset), data))
        offset += artifact.size
    return grouped
