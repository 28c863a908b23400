import pyopencl as cl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import support
from setuptools_clkernels.runtime.source import late
from tests import late_uses
from tests.support import FILL, require_compiler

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


@pytest.mark.parametrize(
    ("before", "use", "results"),
    [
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
    ],
)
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


def test_the_cache_keeps_values_apart_and_host_code_serves_known_ones(work, intel):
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
        assert bound.count(late.encoded(bits, as_text="ptx" in target)) == 1


def test_a_name_that_no_program_defines(work):
    output = work.declare("late-defines = ['VALUE', 'VALEU']").build("spirv", status=1)
    assert "late-defines names VALEU, which no program sets" in output
    output = work.declare("", "late-defines = ['VALUE']").build("spirv", status=1)
    assert "kernels.fill: late-defines names VALUE" in output


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([0, 7, *map(late.marker, range(3))]), min_size=3, max_size=3)
)
def test_a_value_may_equal_a_marker(values):
    def code(numbers):
        return b"|".join(late.encoded(number, as_text=False) for number in numbers)

    types, slots = dict.fromkeys("012", "ulong"), [("N", f"{value}UL") for value in values]
    assert late.bind(code(map(late.marker, range(3))), types, slots, "native") == code(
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
    assert late.value_of(literal) is None


@pytest.mark.parametrize(
    ("use", "is_exact"),
    [
        ("ceil(N / 7.0f)", True),
        ("sqrt(convert_float(max(N, 1)))", True),
        ("((float2)(N) / 3).y * out[1]", True),
        ("out[1] / (float)N + sqrt(2.0f) * sqrt((float)out[2])", False),
    ],
)
def test_what_a_compiler_would_divide_exactly_stays_exact(work, use, is_exact):
    require_compiler("nvidia"), require_compiler("amd")
    late = "late-defines = ['N']\ndefines = { N = 21 }"
    work.declare("", late, FILL.replace("VALUE", use))
    build = "build", "--into", "pkg", "--targets", "nvidia:ptx,amd:gfx1100"
    work.cli(*build, "--keep", "kept", CLKERNELS_STRICT=1)
    (ptx,) = work.root.glob("kept/*/nvidia*/**/clang.ptx")
    (commands,) = work.root.glob("kept/*/amd*/commands.sh")
    assert ("div.rn" in ptx.read_text() or "sqrt.rn" in ptx.read_text()) == is_exact
    assert ("correctly-rounded" in commands.read_text()) == is_exact
    work.declare(
        "", f"{late}\noptions = ['-cl-fast-relaxed-math']", FILL.replace("VALUE", use)
    )
    assert ("needs the late define N" in work.cli(*build)) == is_exact
