"""The two things that a load needs of `json`, from its accelerator alone.

Importing `json` compiles regular expressions, which is a sixth of the loader's start.
"""

from types import SimpleNamespace
from typing import Any

try:
    from _json import encode_basestring_ascii as quoted
    from _json import make_scanner
except ImportError:  # not CPython
    from json.encoder import encode_basestring_ascii as quoted
    from json.scanner import make_scanner

__all__ = ["decoded", "quoted"]

_SETTINGS: Any = SimpleNamespace(
    **dict.fromkeys(("object_hook", "object_pairs_hook")),
    strict=True,
    parse_int=int,
    parse_float=float,
    parse_constant=float,
)


def decoded(data: bytes) -> Any:
    """As `json.loads`, which is left to deal with anything unusual."""
    try:
        text = data.decode()
        value, end = make_scanner(_SETTINGS)(text, 0)
        if end == len(text):
            return value
    except (StopIteration, ValueError, AttributeError, SystemError):
        pass
    import json

    return json.loads(data)
