"""Resolves a declared kernel's name to its text and options. A name is only an alias."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from .digests import text_digest
from .find import Text
from .options import Options
from .store import Declaration, Index


class Resolved(NamedTuple):
    """What a name stands for."""

    text_key: str  # the digest of the text, which has its headers written in
    options: Options
    read: Callable[[], str]  # returns that text, which only a source build needs

    @property
    def text(self) -> Text:
        return Text.by_key(self.text_key)


def resolve(index: Index, name: str, given: Options) -> Resolved:
    """Return the text of the kernel `name`, and its declared options overridden by `given`.

    In a checkout, the text is that of the files as they are now.
    """
    declaration = index.declaration(name)
    options = declaration.options.overridden_by(given)
    if index.checkout:
        from . import checkout  # only a build into a checkout includes this module

        if (text := checkout.current_text(index, declaration, options)) is not None:
            return _from_text(text, options)
    if not declaration.text:
        return _with_chosen_headers(index, name, options)
    read = partial(index.read_text, declaration.text)
    return Resolved(declaration.text_key, options, read)


@lru_cache(maxsize=256)
def _with_chosen_headers(index: Index, name: str, options: Options) -> Resolved:
    """Resolve a kernel with `#include MACRO`, whose text depends on its defines."""
    from .expansion.declared import expanded_text  # only such packages include this module

    declaration: Declaration = index.declaration(name)
    return _from_text(expanded_text(index, declaration, options), options)


def _from_text(text: str, options: Options) -> Resolved:
    return Resolved(text_digest(text), options, lambda: text)
