"""The index that was installed beside this loader."""

from __future__ import annotations

from functools import cache
from importlib import resources

from .store.index import Index

_FOLDER = resources.files(__name__.rpartition(".")[0])


@cache
def installed_index() -> Index:
    return Index(_FOLDER)
