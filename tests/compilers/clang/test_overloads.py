"""A program may add its own overload to a built-in function, as drivers allow."""

from tests.support import FILL


def test_a_programs_overload_does_not_hide_the_standard_ones(work, intel):
    own = "__attribute__((overloadable)) int mix(int a, int b, int t) { return 7; }\n"
    value = "defines = { VALUE = 'mix(0.f, 100.f, .5f) + mix(1, 2, 3)' }"
    work.declare("", value, own + FILL).build("spirv")
    for formats in ("spirv", "source"):
        found = work.python(
            "answer(outcome(load_kernel('fill')))", CLKERNELS_FORMATS=formats
        )
        assert found == [formats, 57]
