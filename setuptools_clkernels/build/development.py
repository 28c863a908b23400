"""Writes the loader of an editable install, which compiles nothing."""

from __future__ import annotations

from pathlib import Path

from ..config import Project
from ..project.inputs import declared_inputs
from .embed import embed, folder_in_checkout, is_release_only
from .store import in_checkout, store_files


def install_editable(project: Project, package: Path) -> list[Path]:
    """Give the folder `package` a loader that reads the checkout, and list its files."""
    if is_release_only(package):
        return []
    checkout = in_checkout(project.root, folder_in_checkout(package), is_editable=True)
    store = store_files(declared_inputs(project), {}, {}, checkout)
    return embed(package, store, in_place=True)
