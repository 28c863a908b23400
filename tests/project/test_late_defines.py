import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import support
from setuptools_clkernels.compilers.errors import CompileError
from setuptools_clkernels.late_defines.slots import changing_macros
from setuptools_clkernels.runtime.late import encoded, marker, value_of, write_values
from setuptools_clkernels.runtime.options import Options
from tests import late_uses
from tests.support import FILL, program_of, require_compiler

LATE = "late-defines = ['N', 'M']"
KNOWN = "defines = { N = 2, M = 3 }"
LOAD = """
    given = [{}, {"M": 40}, {"N": 3}]
    answer([outcome(load_kernel("fill", defines=own)) for own in given])
"""


def differences(folder):
    loader = support.import_loader(folder)
    return late_uses.differences(loader, cl.CommandQueue(loader.default_context()), "spirv")


def test_every_use_and_spelling_gives_what_source_gives(intel):
    folder = support.prebuilt("late-spirv", late_uses.write_project, "spirv")
    assert (
        support.in_fresh_process(differences, folder, CLKERNELS_FORMATS="spirv,source")
        == []
    )


NEEDING_THE_VALUE = [
    ("#if N > 2\n#define W 10\n#else\n#define W 20\n#endif\n", "W", (20, 10)),
    (
        "#define BIG (N > 2)\n#if BIG\n#define W 10\n#else\n#define W 20\n#endif\n",
        "W",
        (20, 10),
    ),
    ("typedef int row[N];\n", "sizeof(row)", (8, 12)),
    ("constant int table[] = {N};\n", "table[0]", (2, 3)),
    ("#define J_(a, b) a##b\n#define J(a, b) J_(a, b)\n", "J(1, N)", (12, 13)),
    ("#define S_(a) #a\n#define S(a) S_(a)\n", "S(N)[0]", (50, 51)),
    ("constant int t[] = {5, 6, 7, 8};\n", "N[t]", (7, 8)),
]


@pytest.mark.parametrize(("before", "use", "results"), NEEDING_THE_VALUE)
def test_a_use_that_needs_the_value_keeps_only_that_define_fixed(
    work, intel, before, use, results
):
    work.declare(LATE, KNOWN, before + FILL.replace("VALUE", f"{use} + 100 * M"))
    output = work.build("spirv")
    assert "needs the late define N at compile time, so only its known values" in output
    assert "prebuilt: cl/fill.cl:" in output
    assert "late define M" not in output
    known, other = results
    expected = [["spirv", known + 300], ["spirv", known + 4000], ["source", other + 300]]
    assert work.python(LOAD, CLKERNELS_FORMATS="spirv,source") == expected


@pytest.mark.parametrize(("before", "use", "_results"), NEEDING_THE_VALUE)
def test_such_a_use_is_found_for_intels_gpus_too(work, before, use, _results):
    require_compiler("intel")
    # With `##`, a macro called N could be part of NULL, which differs in ocloc 22.43.
    parts = LATE, KNOWN, before + FILL.replace("VALUE", f"{use} + 100 * M")
    work.declare(*(part.replace("N", "SIZE") for part in parts))
    assert "needs the late define SIZE at compile time" in work.build("intel:tgllp")
    (program,) = work.index().programs()
    (artifact,) = program.artifacts
    assert [program.slots[int(slot)][0] for slot in artifact.requires.late] == ["M"]


def test_the_cache_keeps_values_apart_and_host_code_serves_known_ones(work, spirv):
    work.declare(LATE, KNOWN, FILL.replace("VALUE", "N + 100 * M")).build("spirv,host")
    for second in ("spirv", "cache"):
        found = work.python(LOAD, CLKERNELS_CACHE_DIR=work / "cache")
        assert found == [["native", 302], [second, 4002], [second, 303]]
    assert "2 artifacts match" in work.cli("verify", "pkg")


@pytest.mark.parametrize("target", ["nvidia:sm_90", "nvidia:ptx", "amd:gfx1100"])
def test_values_share_one_artifact_with_one_place_for_each(work, target):
    require_compiler(target)
    matrix = "matrix = { N = [1, 2, 3], M = ['1.5f', '2.f'] }"
    work.declare("", f"{LATE}\n{matrix}", FILL.replace("VALUE", "N * M"))
    assert "1 compiled, 5 cached" in work.build(target, CLKERNELS_STRICT=1)
    (artifact,) = {
        r.artifacts[0].digest: r.artifacts[0] for r in work.index().programs()
    }.values()
    bound = work.index().code(artifact, [("M", "0.25f"), ("N", "123456789")])
    for bits in (0x3E800000, 123456789):
        assert bound.count(encoded(bits, is_text="ptx" in target)) == 1


def test_a_name_that_no_program_defines(work):
    output = work.declare("late-defines = ['VALUE', 'VALEU']").build("spirv", status=1)
    assert "late-defines names VALEU, which no program sets" in output
    output = work.declare("", "late-defines = ['VALUE']").build("spirv", status=1)
    assert "kernels.fill: late-defines names VALUE" in output


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([0, 7, *map(marker, range(3))]), min_size=3, max_size=3))
def test_a_value_may_equal_a_marker(values):
    def code(numbers):
        return b"|".join(encoded(number, is_text=False) for number in numbers)

    types, slots = dict.fromkeys("012", "ulong"), [("N", f"{value}UL") for value in values]
    assert write_values(code(map(marker, range(3))), types, slots, is_text=False) == code(
        values
    )


@pytest.mark.parametrize(
    "literal",
    [
        "",
        "N",
        "1+1",
        "08",
        "1.f.f",
        "1e",
        "1LL",
        "1e39f",
        "18446744073709551616",
        "1" * 5000,
    ],
)
def test_what_is_no_plain_literal(literal):
    assert value_of(literal) is None


EARLY = [
    "r = ceil(N * 0.1f - 1.0f);",
    "r = ceil(N / 7.0f);",
    "r = out[1] / (float)N;",
    "r = sqrt(convert_float(max(N, 1)));",
    "r = pow((float)out[1], N);",
    "r = ((float2)(N) / 3).y * out[1];",
    "for (int j = 0; j < N; j++) r += (uint)ceil(N / 7.0f);",
    "for (int j = 0; j < N; j++) r += ceil(j / 7.0f);",
    "float x = 0; for (int j = 0; j < N; j++) x += 0.7f; r = x * 0.1f - out[1];",
    "int n = N; if (n == 10) r = ceil(n * 0.1f - 1.0f);",
    "switch (N) { case 21: r = ceil(N / 7.0f); }",
    "r = ceil((out[1] * N + 21) / 7.0f);",
    "float a[40]; for (int j = 0; j < 40; j++) a[j] = j; r = ceil(a[N] / 7);",
    "float a[] = {1, 2}; a[out[1] & 1] = N; r = ceil(a[0] / 7);",
    "r = ceil(table[N & 1] / 7);",
    "r = ceil((N > 5 ? 10.0f : 20.0f) * 0.1f - 1.0f);",
    "float x = 20; if (N > 5) x = 10; r = ceil(x * 0.1f - 1.0f);",
    "int i = get_global_id(0); if (i == N) r = ceil(i / 7.0f);",
    "int i = out[1]; if (i - N == 0) r = ceil(i / 7.0f);",
    "int i = out[1]; if (i >= 21 && i <= N) r = ceil(i / 7.0f);",
    "float x = as_float(out[1]); if (x == N) r = ceil(x / 7.0f);",
    "float x = 20; if (get_global_id(0) < N) x = 10; r = ceil(x * 0.1f - 1.0f);",
    "r = ceil((out[1] ? 0.1f : 0.2f) * N - 1.0f);",
    "for (int j = 1; j < 4; j++) r += ceil(j * 0.1f * N - 1.0f);",
    "out[1] = N; r = ceil(out[1] / 7.0f);",
    "r = seventh(N);",
    "int i = out[1]; if (i == 21 || N > 30) r = ceil(i / 7.0f);",
    "float x = as_float(out[1]); if (x == 21 || N > 30) r = ceil(x / 7.0f);",
    "float x = ((global float *)out)[1]; if (as_int(x) == N) r = ceil(x / 7.0f);",
    "float x = ((global float *)out)[1]; if (isequal(x, (float)N)) r = ceil(x / 7.0f);",
    "out[N] = 21; r = ceil(out[1] / 7.0f);",
    "for (int j = 0; j < 2; j++) { r += ceil(out[1] / 7.0f); out[N] = 21; }",
    "vstore2((int2)(21), 0, out + N); r = ceil(out[1] / 7.0f);",
    "r = ceil((out[1] | N) / 7.0f);",
    "r = ceil(min((uint)out[1], (uint)N) / 7.0f + 3);",
    "r = ceil((out[1] * N - out[1] * 21 + N) / 7.0f);",
    "float s = 0; for (int j = 0; j < N; j++) s += out[j]; r = ceil((s + 21) / 7);",
    "float x = out[1]; if (N > 5) x = 1; r = as_int(x / 7);",
    "r = ceil((fmax((float2)(21, out[1]), 0).x + N) / 7);",
    "for (int j = 0; j < 2; j++) { float x = out[1], y = out[2]; if (j) x = 21;"
    " if (N > 5) y = x; r += ceil(y / 7); }",
]
SAME_BITS = [
    "r = as_float(out[1]) * N + 0.5f;",
    "r = (int)(N * 0.1f) + as_int(N + 0.1f);",
    "r = out[1] / N + sqrt(2.0f) * sqrt((float)out[N]);",
    "if (get_global_id(0) < N) { float x = out[1]; if (out[2]) x = 1; r = out[3] / x; }",
    "if (out[1] < N) r = out[2] / 7.0f;",
    "float s = 0, t = 0; for (int j = 0; j < N; j++) s += out[j], t += out[-j]; r = s / t;",
    "float s = 0; for (int j = 0; j < N; j++) s += out[j]; r = sqrt(s * 0.5f) / 9;",
    "int bin = as_float(out[1]) / 0.3f; if (bin >= 0 && bin < N) atomic_inc(out + bin);",
    "r = get_global_id(0) * (float)N + 0.5f;",
    "if (get_global_id(0) < N) r = out[1] / fmax(as_float(out[2]), 1e-6f);",
]
HELPERS = """
constant float table[] = {21, 35};
__attribute__((noinline)) float seventh(int n) { return ceil(n / 7.0f); }
"""


def late_template(use, options="", helpers=HELPERS):
    text = f"{helpers}kernel void k(global int *out) {{ int r = 0;\n{use}\n*out = r; }}"
    return program_of(text, f"-DN=21 {options}", late=["N"]).template(["N"])


@pytest.mark.parametrize("target", ["nvidia:ptx", "amd:gfx1100", "intel:tgllp", "spirv"])
def test_arithmetic_that_a_source_build_does_in_advance_fixes_the_define(compiled, target):
    for use in EARLY:
        with pytest.raises(CompileError, match=r"^source:[3-6]: .* in advance"):
            compiled(late_template(use), target)


@pytest.mark.parametrize(
    ("helper", "use"),
    [
        ("int f(int n, int k) { return k ? f(n, k - 1) + f(n, 0) : n / 7.0f; }", "f(N, 2)"),
        ("int f(int k) { return k ? f(k - 1) + f(0) : N; }", "f(1) / 7.0f"),
        ("const global float t[] = {21, 35};", "t[N & 1] / 7"),
    ],
)
def test_it_is_found_through_recursion_and_global_variables(compiled, helper, use):
    with pytest.raises(CompileError, match="in advance"):
        compiled(late_template(f"r = {use};", "-cl-std=CL2.0", helper), "spirv")


@pytest.mark.parametrize("target", ["nvidia:ptx", "intel:tgllp"])
@pytest.mark.parametrize("use", SAME_BITS)
def test_arithmetic_with_the_same_bits_leaves_it_late(compiled, use, target):
    assert compiled(late_template(use), target).requires.late == {"0": "int"}


def test_under_fast_math_no_sum_or_product_has_sure_bits(compiled):
    with pytest.raises(CompileError, match="in advance"):
        compiled(late_template(SAME_BITS[0], "-cl-fast-relaxed-math"), "nvidia:ptx")


def test_such_a_define_gives_what_source_gives(work, intel):
    text = FILL.replace("VALUE", "ceil(N * 0.1f - 1.0f) + 100 * M")
    assert "define N at compile time" in work.declare(LATE, KNOWN, text).build("spirv")
    code = (
        "answer([outcome(load_kernel('fill', defines=d)) for d in ({'N': 10}, {'M': 1})])"
    )
    found = work.python(code, CLKERNELS_FORMATS="spirv,source")
    assert found == [["source", 300], ["spirv", 100]]


def test_changing_macros_are_found_among_many_that_stay():
    constant = "".join(f"#define C{number} 1\n" for number in range(1000))

    def program(size, scale, body="F(x)"):
        options = Options.of([("F(x)", "2"), ("SCALE", scale)])
        return f"{constant}#define Fx 1\n#define SIZE {size}\n{body}", options, None

    programs = [program(1, "1.f"), program(2, "2.f"), program(3, "2.f")]
    unrelated = program(4, "4.f", body="another text")
    assert changing_macros([*programs, unrelated]) == {"SCALE": 2, "SIZE": 3}
