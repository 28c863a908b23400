"""What the installed ocloc makes of late defines, and how its errors are shown."""

import pytest

from setuptools_clkernels.compilers.errors import CompileError, UnsupportedError
from setuptools_clkernels.compilers.intel import late_values, zebin
from setuptools_clkernels.compilers.intel.logs import error_from
from setuptools_clkernels.late_defines import calls
from setuptools_clkernels.runtime.late import encoded, marker
from tests.support import program_of

TARGET = "intel:tgllp"
WARNINGS = "".join(
    f"int f{n}(int a) {{ a == 1; return a; }} // error: no\n" for n in range(9)
)


def late(body, options="", head=""):
    text = f"{head}kernel void k(global int *out) {{ {body} }}"
    return program_of(text, f"-DN=21 -DM=3 {options}", late=["N", "M"]).template(["N", "M"])


def sections_with_marker(code, slot):
    place = encoded(marker(slot), is_text=False)
    return sorted(name for name, data in zebin.behaviour(code).items() if place in data)


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("*out = N == 7 || M == N;", ""),
        ("if (get_group_id(2) == 0 && get_work_dim() == 1) *out = N * M;", ""),
        ("*out = N + M;", "-cl-std=CL1.1 -Werror"),
        ("*out = N + M + __word + mul_hi(1);", "-D__word=1 -Dmul_hi(x)=x -cl-std=CL3.0"),
    ],
)
def test_each_value_stands_in_the_constants_and_in_the_spirv(compiled, body, options):
    result = compiled(late(body, options), TARGET)
    assert result.requires.late == {"0": "int", "1": "int"}
    assert result.kernels == ["k"]
    for slot in range(2):
        assert sections_with_marker(result.code, slot) == [".data.const", ".spv"]


def test_a_define_that_no_kernel_reads_stays_late(compiled):
    program = late("*out = 1;", head="int unused(void) { return N + M; }\n")
    assert compiled(program, TARGET).requires.late == {"0": "int", "1": "int"}


def test_a_program_without_kernels_is_no_other_format(compiled):
    assert compiled("int helper(void) { return 1; }", TARGET).kernels == []


def test_a_double_stays_late_only_on_a_gpu_that_has_doubles(compiled):
    text = "kernel void k(global int *out) { *out = X > out[1]; }"
    program = program_of(text, "-DX=0.1", late=["X"]).template(["X"])
    assert compiled(program, "intel:skl").requires.late == {"0": "double"}
    with pytest.raises(CompileError, match="double"):
        compiled(program, TARGET)


def with_reader(monkeypatch, change):
    """Edit the functions that read the words, as if the compiler could see through them."""
    original = calls.for_intels_compiler
    monkeypatch.setattr(
        calls, "for_intels_compiler", lambda *arguments: change(original(*arguments))
    )


def fold(source):
    assert "[__zero + " in source
    return source.replace("[__zero + ", "[").replace(" + __zero", "")


def test_a_value_that_is_folded_into_instructions_is_refused(compiled, monkeypatch):
    with_reader(monkeypatch, fold)
    monkeypatch.setattr(late_values, "PROBE_TEXT", "kernel void probe() {}")
    with pytest.raises(UnsupportedError, match="other instructions for another"):
        compiled(late("*out = N / 3 + M;"), "intel:rkl")


def test_the_probe_finds_a_folded_comparison_that_leaves_no_trace(compiled, monkeypatch):
    with_reader(monkeypatch, fold)
    with pytest.raises(UnsupportedError, match="computes with late values in advance"):
        compiled(late("*out = N == 7;"), "intel:adl-s")


def test_a_program_that_spells_out_a_marker_is_refused(compiled):
    table = f"constant ulong t[64] = {{{marker(0)}UL}};\n"
    with pytest.raises(UnsupportedError, match="cannot be replaced everywhere"):
        compiled(late("*out = N + M + t[*out];", head=table), TARGET)


def test_late_defines_do_not_move_the_lines_of_an_error(compiled):
    with pytest.raises(CompileError, match=r"^source:2:"):
        compiled(late("*out = N + M;\n*out = missing;"), TARGET)


def test_an_error_in_the_source_comes_before_the_warnings(compiled):
    with pytest.raises(CompileError, match=r"^source:10:\d+: error: .*'missing'") as caught:
        compiled(f"{WARNINGS}kernel void k() {{ missing; }}", TARGET)
    assert "warning" not in str(caught.value)


def test_an_error_of_the_back_end_comes_before_the_warnings(compiled):
    kernel = "kernel __attribute__((intel_reqd_sub_group_size(5))) void k() {}"
    with pytest.raises(UnsupportedError, match=r"^error: .*sub group size"):
        compiled(WARNINGS + kernel, TARGET)


def test_a_cause_that_is_not_called_an_error():
    log = "a.cl:1:3: warning: unused\n  a == 1;\n  ~~^~~~\n\nNo images\nBuild failed\n"
    assert str(error_from(log)) == "No images"


def test_a_log_without_a_cause():
    error = error_from("Build failed with error code: -11\nCommand was: ocloc compile\n")
    assert str(error) == "ocloc failed, and gave no reason"
