"""Tests the edits of LLVM IR that come before LLVM's SPIR-V back end."""

import pytest

from setuptools_clkernels.compilers.errors import UnsupportedError
from setuptools_clkernels.compilers.spirv import corrections

TRUNCATION = "  %5 = trunc i64 %4 to i8"
GENERIC_NULL = "addrspacecast (ptr addrspace(4) null to ptr addrspace(1))"


def test_a_truncation_is_followed_by_a_freeze():
    expected = "  %narrow.5 = trunc i64 %4 to i8\n  %5 = freeze i8 %narrow.5"
    assert corrections.prepare(TRUNCATION) == expected


def test_a_truncation_in_an_unknown_form_is_refused():
    with pytest.raises(UnsupportedError, match="unknown form"):
        corrections.prepare(f"{TRUNCATION}, !dbg !1")


def test_a_generic_null_pointer_becomes_a_plain_one():
    prepared = corrections.prepare(f"  store ptr addrspace(1) {GENERIC_NULL}")
    assert prepared.endswith("addrspace(1) null")


def test_a_string_literal_is_not_edited():
    assert GENERIC_NULL in corrections.prepare(f'@s = constant [9 x i8] c"{GENERIC_NULL}"')
