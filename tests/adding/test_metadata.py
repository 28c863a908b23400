"""Tests the edits to a wheel's METADATA."""

import pytest
from packaging.metadata import Metadata

from setuptools_clkernels.adding.metadata import with_licence_files

OURS = ["pkg/_clkernels/LICENSE", "pkg/_clkernels/NOTICES"]
DESCRIPTION = b"Metadata-Version: 2.1\n\nLicense-File: a/_clkernels/in the description\n"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("version", [b"1.2", b"2.1", b"2.4"])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\n\n" + DESCRIPTION])
def test_the_result_is_valid_and_a_second_run_changes_nothing(line_end, version, ending):
    before = (
        b"Metadata-Version: %s\nName: pkg\nVersion: 1\nLicense: one\n  \n  two" % version
    )
    before = (before + ending).replace(b"\n", line_end)
    after = with_licence_files(before, OURS)
    parsed = Metadata.from_email(after)
    assert parsed.license_files == OURS
    assert parsed.description == Metadata.from_email(before).description
    assert with_licence_files(after, OURS) == after
    assert (
        Metadata.from_email(with_licence_files(after, OURS[:1])).license_files == OURS[:1]
    )


def test_an_old_wheel_that_lists_licence_files_keeps_its_version():
    before = b"Metadata-Version: 2.1\nName: pkg\nVersion: 1\nLicense-File: COPYING\n"
    after = with_licence_files(before, OURS[:1])
    assert after == before + b"License-File: pkg/_clkernels/LICENSE\n"
