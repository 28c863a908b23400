"""Tests how an artifact's kernels are compared with those of a source build."""

from setuptools_clkernels.inspection.verification import difference


def test_verify_compares_names_and_attributes():
    source = {"k": {"attributes": "vec_type_hint(int)"}}
    assert "has the kernels ['j']" in difference({"j": {}}, source)
    assert "attributes" in difference({"k": {"attributes": "vec_type_hint(char)"}}, source)
