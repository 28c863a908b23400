"""Checks that the loader can set the values of late defines in a zebin.

The compiler sees the markers that stand in for the values, and nothing forbids it to compute
with them in advance. So the program is compiled again with other words. That must give the
same instructions, and exactly the data and the SPIR-V that the loader would make.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ...late_defines.slots import function_name
from ...runtime.late import marker, write_values
from ..errors import UnsupportedError
from . import zebin

Words = Mapping[str, int]  # the 64 bits of each slot, by the slot's number

_ALL_BITS = 2**64 - 1
_SECTIONS_WITH_VALUES = (zebin.CONSTANTS_SECTION, zebin.SPIRV_SECTION)

# A comparison may have the same result for a marker and for its opposite, so a program alone
# cannot show that the compiler is blind to the words. This probe can: it is compiled with the
# markers, and with the number that it tests for.
_PROBE_NUMBER = 7
PROBE_TYPES = {"0": "int", "1": "ulong"}
PROBE_TEXT = f"""
kernel void probe(global int *out) {{
  out[0] = {function_name("0", "int")}() == {_PROBE_NUMBER};
  out[1] = {function_name("1", "ulong")}() == {_PROBE_NUMBER};
}}
"""


def markers(slots: Iterable[str]) -> Words:
    """Return the words that the shipped code holds."""
    return {slot: marker(int(slot)) for slot in slots}


def check_probe(compile_probe: Callable[[Words], bytes]) -> None:
    """Raise UnsupportedError if a compiler sees through the functions that read the words."""
    with_markers = compile_probe(markers(PROBE_TYPES))
    with_number = compile_probe(dict.fromkeys(PROBE_TYPES, _PROBE_NUMBER))
    if _apart_from_values(with_markers) != _apart_from_values(with_number):
        raise UnsupportedError("this release of ocloc computes with late values in advance")


def check_program(
    code: bytes, slots: Iterable[str], compile_program: Callable[[Words], bytes]
) -> None:
    """Raise UnsupportedError unless replacing the markers in `code` changes all that it should."""
    opposites = {slot: word ^ _ALL_BITS for slot, word in markers(slots).items()}
    recompiled = compile_program(opposites)
    if _apart_from_values(code) != _apart_from_values(recompiled):
        raise UnsupportedError("ocloc makes other instructions for another value")
    patched = _as_the_loader_writes(code, opposites)
    if zebin.behaviour(patched) != zebin.behaviour(recompiled):
        raise UnsupportedError("the value cannot be replaced everywhere in ocloc's code")


def _apart_from_values(code: bytes) -> dict[str, bytes]:
    """Return the sections that must be the same for every value."""
    sections = zebin.behaviour(code)
    for name in _SECTIONS_WITH_VALUES:
        sections.pop(name, None)
    return sections


def _as_the_loader_writes(code: bytes, words: Words) -> bytes:
    slot_count = max(map(int, words)) + 1
    given = [("", f"{words.get(str(number), 0)}UL") for number in range(slot_count)]
    return write_values(code, dict.fromkeys(words, "ulong"), given, is_text=False)
