"""Takes some files out of a Debian package."""

from __future__ import annotations

import re
import shutil
import tarfile
from pathlib import Path, PurePosixPath

import arpy


def unpack(package: Path, pattern: str, folder: Path) -> list[str]:
    """Write the files whose paths match `pattern` directly into `folder`, and list them.

    Only the last name of each path and of each link's target is used. So no entry of the
    package can lead outside the folder.
    """
    names = []
    with arpy.Archive(str(package)) as archive:
        data = next(part for part in archive if part.header.name.startswith(b"data.tar"))
        with tarfile.open(fileobj=data, mode="r|*") as entries:
            for entry in entries:
                path = PurePosixPath(entry.name)
                is_wanted = re.fullmatch(pattern, str(path)) and path.name != ".."
                if is_wanted and _write(entries, entry, folder / path.name):
                    names.append(path.name)
    return names


def _write(entries: tarfile.TarFile, entry: tarfile.TarInfo, file: Path) -> bool:
    """Write a plain file or a link, and tell whether the entry was one of those."""
    if entry.issym():
        target = PurePosixPath(entry.linkname).name
        if target in (file.name, ".."):  # it only leads from one folder to another
            return False
        file.symlink_to(target)
        return True
    if not entry.isfile():
        return False
    content = entries.extractfile(entry)
    assert content is not None
    with file.open("xb") as output:
        shutil.copyfileobj(content, output)
    file.chmod(0o755 if entry.mode & 0o100 else 0o644)
    return True
