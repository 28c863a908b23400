"""Machine code as text, by the runtime's own compiler library."""

import ctypes
from ctypes import CFUNCTYPE, byref, c_char_p, c_uint64, c_void_p
from functools import cache

LONGEST = 12  # bytes of an instruction
_comgr, _handle, _printed = ctypes.CDLL("libamd_comgr.so.3"), c_uint64(), []


@CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
def _read(_address, to, size, code):
    ctypes.memmove(to, code, min(size, LONGEST))
    return min(size, LONGEST)


_print = CFUNCTYPE(None, c_char_p, c_void_p)(lambda text, _: _printed.append(text.decode()))
_ignore = CFUNCTYPE(None, c_uint64, c_void_p)(lambda *_: None)
_comgr.amd_comgr_create_disassembly_info(
    b"amdgcn-amd-amdhsa--gfx1100", _read, _print, _ignore, byref(_handle)
)


@cache
def disassemble(code):
    """The text and the length of the instruction with which these bytes start."""
    length = c_uint64()
    if _comgr.amd_comgr_disassemble_instruction(_handle, c_uint64(0), code, byref(length)):
        raise NotImplementedError(f"the code {code.hex()}")
    return _printed.pop().strip(), length.value
