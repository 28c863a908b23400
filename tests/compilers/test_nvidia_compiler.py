"""Compiles small programs for NVIDIA, and checks the PTX and the cubins."""

import re

import pytest

from setuptools_clkernels.compilers.errors import NoArtifact, ToolError, UnsupportedError
from setuptools_clkernels.compilers.nvidia import flags
from setuptools_clkernels.compilers.toolbox import whole_elf
from tests import open_cases
from tests.gpu import dialect, programs, shortcuts
from tests.support import registers_of


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            'volatile int *p; asm("cvta.global.u64 %0, %1;" : "=l"(p) : "l"(out)); *p += 1;',
            ["ld.volatile", "st.volatile"],
        ),
        (
            "union { global int *g; volatile int *p; } u = {out}; *u.p += 1;",
            ["ld.volatile", "st.volatile"],
        ),
        ("*(volatile global int *)out += 1;", ["ld.volatile.global", "st.volatile.global"]),
        (
            "volatile int *any = out; *any += 1;",
            ["ld.volatile.global", "st.volatile.global"],
        ),
        ("*(volatile int *)(long)*out += 1;", ["ld.volatile", "st.volatile"]),
    ],
)
def test_a_volatile_access_stays_volatile_however_its_pointer_was_made(
    compiled, body, expected
):
    text = f"kernel void k(global int *out) {{ {body} }}"
    code = compiled(text, "nvidia:ptx").code.decode()
    assert re.findall(r"\b(?:ld|st)\.volatile(?:\.global)?", code) == expected


def test_arrays_still_share_stack_memory_next_to_a_volatile_variable(compiled):
    scopes = "".join(
        f"{{ int a[1024]; for (int j = 0; j < *p; j++) a[p[j + {n}]] = j; *p = a[*p]; }}"
        for n in range(5)
    )
    text = f"kernel void k(global int *p) {{ volatile int x = *p; {scopes} *p += x; }}"
    code = compiled(text, "nvidia:ptx").code.decode()
    assert 4096 < int(re.findall(r"__local_depot\d+\[(\d+)\]", code)[0]) < 4200


@pytest.mark.parametrize("kind", ["float", "double", "float3", "double2"])
def test_fast_math_does_not_simplify_across_a_volatile_variable(compiled, kind):
    text = f"kernel void k(global {kind} *p) {{ volatile {kind} sum = p[0] + p[1];"
    text += "p[2] = (sum - p[0]) - p[1]; }"
    code = compiled(text, "nvidia:ptx", "-cl-fast-relaxed-math").code.decode()
    assert re.search(r"sub[.a-z]*\.f(32|64)", code)


def test_an_image_that_is_chosen_at_run_time_is_refused(compiled):
    text = """kernel void k(read_only image2d_t a, read_only image2d_t b, global int *out) {
        *out = get_image_width(*out ? a : b); }"""
    with pytest.raises(UnsupportedError, match="picks an image"):
        compiled(text, "nvidia:ptx")


def test_the_ptx_is_for_the_oldest_gpu_that_has_its_instructions(compiled):
    storing = "kernel void k(global half *p) { vstore_half(vload_half(1, p) * 3, 0, p); }"
    computing = dialect.entry("half", *dialect.BUILT["half"]).text
    found = [compiled(t, "nvidia:ptx").requires.architecture for t in (storing, computing)]
    assert found == ["sm_50", "sm_53"]


def test_the_ptx_has_the_register_limits_that_its_cubin_meets(compiled):
    used = registers_of(compiled(programs.REGISTERS, "nvidia:sm_90").code)
    code = compiled(programs.REGISTERS, "nvidia:ptx").code.decode()
    limits = dict(re.findall(r"\.entry (\w+)\([^)]*\)\n\.maxnreg (\d+)", code))
    assert (limits["live40"], limits["live60"]) == ("64", "72")
    assert all(used[name] <= int(limit) for name, limit in limits.items())


def test_output_that_is_cut_short_is_refused(compiled):
    cubin = compiled("kernel void k() {}", "nvidia:sm_90").code
    for length in (0, 100, len(cubin) - 1):
        with pytest.raises(ToolError, match="cut short"):
            whole_elf(cubin[:length])


REFUSALS = {
    "half_built_in": "call to 'sqrt' is ambiguous",
    "half_conversion": "undeclared identifier 'convert_half'",
    "half_without_pragma": "'__private half' is not allowed",
    "float_atomic": "atom.*_add",
    "sub_groups": "undeclared identifier 'sub_group_reduce_add'",
    "generic_in_1_2": "changes address space",
    "all_devices": "undeclared identifier 'memory_scope_all_devices'",
    "label": "lacks this: label",
    "bit_int": "lacks this: '_BitInt'",
    "new_built_in": "poisoned identifier",
    "warning": "'A' macro redefined",
    "non_ascii_kernel": "refuses the kernel name größe",
    "uniform": "refuses the option -cl-uniform-work-group-size",
}


@pytest.mark.parametrize("entry", dialect.entries(dialect.REFUSED), ids=lambda e: e.name)
def test_a_program_that_the_driver_refuses_gets_no_artifact(compiled, entry):
    with pytest.raises(NoArtifact, match=REFUSALS[entry.name]):
        compiled(entry.text, "nvidia:sm_90", " ".join(entry.options))


def test_library_functions_that_are_inlined_often_still_compile(compiled):
    text = "#include <pyopencl-bessel-j.cl>\n#include <pyopencl-bessel-y.cl>\n"
    text += (
        "kernel void k(global double *x) { *x = bessel_jv(x[1], x[2]) + bessel_yn(3, *x); }"
    )
    assert compiled(text, "nvidia:sm_90").kernels == ["k"]


def test_pow_with_common_constant_exponents_gives_short_code(compiled):
    general = "kernel void k(global float *x) { *x = pow(x[0], x[1]); }"
    ten_constant_powers = compiled(shortcuts.POWERS, "nvidia:ptx").code
    one_general_power = compiled(general, "nvidia:ptx").code
    assert ten_constant_powers.count(b"fma.") < one_general_power.count(b"fma.")


@pytest.mark.parametrize(
    ("before", "may_fuse"),
    [
        ("// FP_CONTRACT OFF", True),
        ("#if 0\n#pragma OPENCL FP_CONTRACT OFF\n#endif", True),
        ("#pragma OPENCL FP_CONTRACT OFF", False),
        (open_cases.CASES["pasted_pragma"].before, False),
    ],
)
@pytest.mark.parametrize("product", ["native_log(x[0])", "x[0] * x[2]"])
def test_a_product_is_fused_where_the_program_allows_it(
    compiled, before, may_fuse, product
):
    text = f"{before}\nkernel void k(global float *x) {{ *x = {product} + x[1]; }}"
    assert (b"fma." in compiled(text, "nvidia:ptx").code) == may_fuse


def test_code_after_a_comment_in_inline_assembly_is_kept(compiled):
    code = compiled(open_cases.text_of("comment_in_assembly"), "nvidia:ptx").code
    assert b"*/ add.u32" in code


@pytest.mark.parametrize("name", ["fourth_lane_of_a_copy", "fourth_lane_of_a_store"])
def test_a_3_element_vector_is_stored_as_three_elements(compiled, name):
    code = compiled(open_cases.text_of(name), "nvidia:ptx").code.decode()
    assert "st.global" in code
    assert not re.search(r"st\.global\S*(v4\.b32|v2\.b64)|st\.global.*\+28\]", code)


@pytest.mark.parametrize("name", programs.LIMITED)
def test_a_limit_on_registers_leaves_room_for_the_largest_group(compiled, name):
    text, option = programs.LIMITED[name]
    assert registers_of(compiled(text, "nvidia:sm_90", option).code)["live100"] <= 64


def test_without_optimising_nothing_is_fused_across_statements(compiled):
    text = "kernel void k(global float *x) { float p = x[1] * x[2]; x[0] = p + x[3]; }"
    assert b"fma.rn" in compiled(text, "nvidia:ptx").code
    plain = compiled(text, "nvidia:ptx", "-cl-opt-disable")
    assert b"mul.rn" in plain.code
    assert plain.build_flags == ["-cl-opt-disable"]


def test_an_unknown_option_gives_no_cubin():
    assert flags.for_ptxas(["-cl-opt-disable", "-g"]) == ["-pic", "false", "--opt-level=0"]
    with pytest.raises(NoArtifact, match="how the driver assembles"):
        flags.for_ptxas(["-cl-nv-something-new"])


def test_a_ptxas_warning_about_a_kernel_is_not_read_as_its_register_report(compiled):
    text = dialect.entry("recursion", *dialect.BUILT["recursion"]).text
    assert len(registers_of(compiled(text, "nvidia:sm_90").code)) >= 1
