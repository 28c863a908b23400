"""Finds the very DLL that a loaded module calls, of several with the same name."""

from __future__ import annotations

import ctypes
import itertools
import sys

assert sys.platform == "win32"

# Offsets in a 64-bit module, from Microsoft's PE format.
_PE_HEADER, _IMPORT_TABLE = 0x3C, 144
_ENTRY_BYTES, _ADDRESSES = 20, 16
_BY_ORDINAL = 1 << 63
_FROM_ADDRESS = 4  # GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS


def library_of(module: str, function: bytes) -> ctypes.CDLL:
    """The library from which `module` imports `function`. Raises OSError if none."""
    address = ctypes.c_void_p(_imported_address(ctypes.CDLL(module)._handle, function))
    handle = ctypes.c_void_p()
    if not ctypes.WinDLL("kernel32").GetModuleHandleExW(
        _FROM_ADDRESS, address, ctypes.byref(handle)
    ):
        raise ctypes.WinError()
    return ctypes.CDLL("OpenCL", handle=handle.value)


def _imported_address(base: int, function: bytes) -> int:
    def word(offset: int) -> int:
        return ctypes.c_uint32.from_address(base + offset).value

    def quad(offset: int) -> int:
        return ctypes.c_uint64.from_address(base + offset).value

    table = word(word(_PE_HEADER) + _IMPORT_TABLE)
    for entry in itertools.takewhile(word, itertools.count(table, _ENTRY_BYTES)):
        names = itertools.takewhile(bool, map(quad, itertools.count(word(entry), 8)))
        for number, name in enumerate(names):
            if name < _BY_ORDINAL and ctypes.string_at(base + name + 2) == function:
                return quad(word(entry + _ADDRESSES) + 8 * number)
    raise OSError(f"it does not import {function.decode()}")
