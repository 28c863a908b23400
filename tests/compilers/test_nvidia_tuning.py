"""That each of the tunings takes effect. tests/gpu holds their results against the driver's."""

import re

import pytest

from setuptools_clkernels.compilers.nvidia import tuning
from tests.gpu import shortcuts

COPY = (
    "  call void @llvm.memcpy.p0.p1.i64({}, ptr addrspace(1) noundef align 128 @from, {})\n"
)


def ptx_of(compiled, text):
    return compiled(text, "nvidia:ptx").code.decode()


def loops_of(code):
    return re.findall(r"(?s)(\$L\w+):((?:(?!\$L\w+:).)*?)bra(?:\.uni)?\s+\1;", code)


@pytest.mark.parametrize(
    ("qualifier", "stores"), [("", {True, False}), ("volatile", {True})]
)
def test_a_sum_stays_in_a_register_unless_the_pointers_overlap(compiled, qualifier, stores):
    text = f"kernel void k({qualifier} global int *sum, global int *x, int n) {{"
    text += "for (int i = 0; i < n; i++) *sum += x[i]; }"
    loops = loops_of(ptx_of(compiled, text))
    assert {"st." in body for _, body in loops} == stores


def test_a_large_copy_moves_whole_words(compiled):
    text = "typedef struct { float a[40]; } S; kernel void k(global S *s, int n) {"
    text += "S own = {0}; own.a[n] = 1; s[0] = own; s[1] = s[n]; }"
    assert not re.search(r"(ld|st)\.\w+\.[bu]8", ptx_of(compiled, text))


def test_the_pieces_of_a_copy_cover_it_exactly():
    pieces = tuning.move_blocks_in_pieces(
        COPY.format("ptr align 2 %to", "i64 130, i1 false")
    )
    assert re.findall(r"%to, i64 (\d+)", pieces) == ["0", "64", "128"]
    assert re.findall(r"@from, i64 (\d+)", pieces) == ["0", "64", "128"]
    assert re.findall(r"align (\d+) .* align (\d+) .* i64 (\d+), i1", pieces) == [
        ("2", "64", size) for size in ("64", "64", "2")
    ]


@pytest.mark.parametrize(
    "line",
    [
        COPY.format("ptr align 4 %to", "i64 127, i1 false"),
        COPY.format("ptr align 4 %to", "i64 4097, i1 false"),
        COPY.format("ptr align 4 %to", "i64 %size, i1 false"),
        COPY.format("ptr align 4 %to", "i64 256, i1 true"),
        COPY.format("ptr %to", "i64 256, i1 false"),
        COPY.format(
            "ptr align 4 addrspacecast (ptr addrspace(3) @a to ptr)", "i64 256, i1 false"
        ),
        COPY.format("ptr align 4 %to", "i64 256, i1 false").replace("memcpy", "memmove"),
    ],
)
def test_other_copies_are_left_alone(line):
    assert tuning.move_blocks_in_pieces(line) == line


def test_the_usual_constant_powers_are_short(compiled):
    general = "kernel void k(global float *x) { *x = pow(x[0], x[1]); }"
    all_ten = ptx_of(compiled, shortcuts.POWERS)
    assert all_ten.count("fma.") < ptx_of(compiled, general).count("fma.")


@pytest.mark.parametrize(("pragma", "may_fuse"), [("", True), ("FP_CONTRACT OFF", False)])
def test_a_built_in_is_fused_only_where_the_program_allows_it(compiled, pragma, may_fuse):
    text = f"#pragma OPENCL {pragma}\n" * bool(pragma)
    text += "kernel void k(global float *x) { *x = native_log(x[0]) + x[1]; }"
    assert ("fma." in ptx_of(compiled, text)) == may_fuse


def test_only_plain_divisions_of_32_bits_go_to_the_library():
    kept = "  %a = sdiv i64 %x, %y\n  %b = udiv <2 x i32> %v, %w\n"
    kept += "  %c = sdiv exact i32 %x, %y\n  %d = urem i32 %x, 7\n"
    assert tuning.divide_in_steps(kept) == kept
    assert tuning.divide_in_steps("  %r = srem i32 -5, %y\n") == (
        "  %r = call i32 @__clkernels_srem(i32 -5, i32 %y)\n"
        "declare i32 @__clkernels_srem(i32, i32)\n"
    )


@pytest.mark.parametrize(
    ("predicate", "cast"), [("ugt", "zext"), ("sle", "sext"), ("ne", "zext")]
)
def test_bytes_are_compared_as_words_of_their_own_sign(predicate, cast):
    lines = tuning.compare_bytes_as_words(
        f"  %c = icmp {predicate} i8 %a, %7\n"
    ).splitlines()
    assert [line.partition(" = ")[2] for line in lines[:2]] == [
        f"{cast} i8 %a to i32",
        f"{cast} i8 %7 to i32",
    ]
    assert lines[2].startswith(f"  %c = icmp {predicate} i32 ")


@pytest.mark.parametrize(
    "rest", ["ugt i8 %a, 3", "ugt <2 x i8> %a, %b", "ugt i16 %a, %b", "eq i8 %a, %b, !x !1"]
)
def test_other_comparisons_are_left_alone(rest):
    assert tuning.compare_bytes_as_words(line := f"  %c = icmp {rest}\n") == line


def test_only_a_kernel_with_a_private_array_is_unrolled_further(compiled):
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < 128; j++) *x += "
    with_array = "kernel void a(global int *x, constant int *y, int n) { int own[128];"
    with_array += "for (int j = 0; j < 128; j++) own[j] = y[j];"
    with_array += f"{loops} (own[j] ^ i) % 7 + y[i + j]; }}"
    without = "kernel void b(global int *x, constant int *y, int n) {"
    without += f"{loops} (y[j] ^ i) % 7 + y[i + j]; }}"
    together = ptx_of(compiled, with_array + without)
    assert ".local" not in together
    alone = ptx_of(compiled, without).count("ld.const")
    assert together.partition(".entry b")[2].count("ld.const") == alone < 128


def test_builds_that_declare_different_things_do_not_swap_kernels():
    def module(table, *stacks):
        kernels = (
            f".entry k{n}(\n.local __local_depot{n}[{s}];\n" for n, s in enumerate(stacks)
        )
        return f".const table = {table};\n" + "".join(kernels)

    def best(*builds):
        remaining = iter(builds)
        return tuning.optimise(lambda _options: next(remaining))

    assert best(module(1, 64, 8), module(1, 0, 16)) == module(1, 0, 8)
    assert best(module(1, 64, 8), module(2, 0, 16)) == module(2, 0, 16)
