"""Each text edit of IR or PTX: what it changes, and what it refuses."""

import re

import pytest

from setuptools_clkernels.compilers.clang import llvm_ir
from setuptools_clkernels.compilers.errors import NoArtifact, ToolError, UnsupportedError
from setuptools_clkernels.compilers.nvidia import flags, ir, ptx
from setuptools_clkernels.compilers.spirv import corrections
from setuptools_clkernels.compilers.toolbox import whole_elf
from tests import open_cases
from tests.gpu import dialect, programs, shortcuts
from tests.support import registers_of

KERNEL = (
    "define dso_local ptx_kernel void @k(ptr addrspace(1) %image, ptr byval({ i8, i32 }) %s) "
    "#1 !kernel_arg_type !3 {\nentry:\n  ret void\n}\n"
)
HELPER = 'define dso_local <2 x i32> @"gr\\C3\\B6\\C3\\9Fe ptx_kernel"() #0 {\nentry:\n}\n'
ENTRY = ir.EntryPoint("k", {0: "surfref"}, "8,1,1", "")


def test_headers_of_functions_are_parsed():
    kernel, helper = llvm_ir.functions(KERNEL + HELPER)
    assert (kernel.name, kernel.is_kernel) == ("k", True)
    assert kernel.parameters == ["ptr addrspace(1) %image", "ptr byval({ i8, i32 }) %s"]
    assert (helper.name, helper.is_kernel) == ("größe ptx_kernel", False)
    with pytest.raises(UnsupportedError, match="unknown form"):
        llvm_ir.functions("define void @f() prefix i32 1 {\n")


def test_prepare_changes_only_headers_and_the_image_parameter():
    group = "attributes #0 = { convergent noinline nounwind }\n"
    prepared = ir.prepare([ENTRY], False, KERNEL + HELPER + group)
    assert '"nvvm.reqntid"="8,1,1" #1' in prepared
    assert "entry:\n  %image = inttoptr i64 0 to ptr addrspace(1)\n  ret void" in prepared
    assert re.search(r"define internal <2 x i32> .* alwaysinline #0", prepared)
    assert "noinline #0" in ir.prepare([], False, HELPER + group)
    with pytest.raises(UnsupportedError, match="with no name"):
        ir.prepare([ENTRY], False, KERNEL.replace("%image", "%0"))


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
def test_a_volatile_access_stays_one_however_its_pointer_was_made(compiled, body, expected):
    code = compiled(
        f"kernel void k(global int *out) {{ {body} }}", "nvidia:ptx"
    ).code.decode()
    assert re.findall(r"\b(?:ld|st)\.volatile(?:\.global)?", code) == expected


def test_a_volatile_variable_costs_no_other_variable_its_room(compiled):
    scopes = "".join(
        f"{{ int a[1024]; for (int j = 0; j < *p; j++) a[p[j + {n}]] = j; *p = a[*p]; }}"
        for n in range(5)
    )
    text = f"kernel void k(global int *p) {{ volatile int x = *p; {scopes} *p += x; }}"
    code = compiled(text, "nvidia:ptx").code.decode()
    assert 4096 < int(re.findall(r"__local_depot\d+\[(\d+)\]", code)[0]) < 4200


@pytest.mark.parametrize("kind", ["float", "double", "float3", "double2"])
def test_fast_math_does_not_see_through_a_volatile_variable(compiled, kind):
    text = f"kernel void k(global {kind} *p) {{ volatile {kind} sum = p[0] + p[1];"
    text += "p[2] = (sum - p[0]) - p[1]; }"
    code = compiled(text, "nvidia:ptx", "-cl-fast-relaxed-math").code.decode()
    assert re.search(r"sub[.a-z]*\.f(32|64)", code)


def test_printf_takes_literals_only():
    head = '@.str = private addrspace(4) constant [2 x i8] c"a\\00"\n'
    head += "declare i32 @printf(ptr, ...)\n"
    call = "  %n = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) {})\n"
    lowered = ir.lower_printf(head + call.format("@.str"))
    assert "@__clkernels_printf(ptr addrspacecast (ptr addrspace(1) @.str.printf" in lowered
    with pytest.raises(UnsupportedError, match="not a literal"):
        ir.lower_printf(head + call.format("%chosen"))


def finished(body, parameter="\t.param .u64 .ptr .global k_param_0"):
    return ptx.finish(
        [ENTRY],
        f".version 6.3\n.address_size 64\n.entry k(\n{parameter}\n)\n{{\n{body}\n}}\n",
    )


def test_handles_become_parameters_and_samplers():
    code = finished(
        "tex.2d {%f1}, [__clkernels_handle_0, __clkernels_handle_65554, {%f2}];"
    )
    assert "[k_param_0, __clkernels_sampler_18, {%f2}]" in code
    assert "\t.param .surfref k_param_0" in code
    assert "addr_mode_0 = clamp_to_edge" in code
    assert "filter_mode = linear" in code
    code = finished("sust.p.1d_buffer.v4.b32.trap [__clkernels_handle_0, {%r1}], {%r2};")
    assert "ld.param.u64 %image, [k_param_0]; sust.p.1d_buffer.v4.b32.trap [%image," in code


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["txq [__clkernels_handle_3];"], "of a number"),
        (["tex [__clkernels_handle_0, __clkernels_handle_65543];"], "CLK_ constants"),
        (["", "\t.param .align 8 .b8 k_param_0[8]"], "unknown form"),
        (["}\n.func f()\n{\ntxq [__clkernels_handle_0];"], "cannot be inlined"),
        (["}\n.func absent();\n{"], "it calls absent"),
    ],
)
def test_what_the_ptx_pass_does_not_recognise(arguments, cause):
    with pytest.raises(UnsupportedError, match=cause):
        finished(*arguments)


def test_an_image_that_is_picked_at_run_time(compiled):
    text = """kernel void k(read_only image2d_t a, read_only image2d_t b, global int *out) {
        *out = get_image_width(*out ? a : b); }"""
    with pytest.raises(UnsupportedError, match="picks an image"):
        compiled(text, "nvidia:ptx")


def test_the_header_is_replaced_and_nothing_else():
    body = ", texmode_independent\n.entry k(\n)\n{\n\tret; // .target sm_50\n}\n"
    code = ptx.with_header(
        f"// made by\n.version 9.0\n.target sm_90a{body}", "6.3", "sm_50"
    )
    assert code == f".version 6.3\n.target sm_50{body}"
    with pytest.raises(UnsupportedError, match="unknown form"):
        ptx.with_header(body, "6.3", "sm_50")


def test_the_ptx_is_for_the_oldest_gpu_that_has_its_instructions(compiled):
    storing = "kernel void k(global half *p) { vstore_half(vload_half(1, p) * 3, 0, p); }"
    computing = dialect.entry("half", *dialect.BUILT["half"]).text
    found = [compiled(t, "nvidia:ptx").requires.architecture for t in (storing, computing)]
    assert found == ["sm_50", "sm_53"]


def test_the_ptx_has_the_limits_that_a_cubin_meets(compiled):
    used = registers_of(compiled(programs.REGISTERS, "nvidia:sm_90").code)
    code = compiled(programs.REGISTERS, "nvidia:ptx").code.decode()
    limits = dict(re.findall(r"\.entry (\w+)\([^)]*\)\n\.maxnreg (\d+)", code))
    assert (limits["live40"], limits["live60"]) == ("64", "72")
    assert all(used[name] <= int(limit) for name, limit in limits.items())


def test_the_edits_for_spirv():
    cast = "  %5 = trunc i64 %4 to i8"
    assert (
        corrections.prepare(cast)
        == "  %narrow.5 = trunc i64 %4 to i8\n  %5 = freeze i8 %narrow.5"
    )
    null = "addrspacecast (ptr addrspace(4) null to ptr addrspace(1))"
    assert corrections.prepare(f"  store ptr addrspace(1) {null}").endswith(
        "addrspace(1) null"
    )
    assert null in corrections.prepare(f'@s = constant [9 x i8] c"{null}"')
    with pytest.raises(UnsupportedError, match="unknown form"):
        corrections.prepare(f"{cast}, !dbg !1")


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
def test_what_the_driver_refuses_gets_no_artifact(compiled, entry):
    with pytest.raises(NoArtifact, match=REFUSALS[entry.name]):
        compiled(entry.text, "nvidia:sm_90", " ".join(entry.options))


def test_library_functions_that_are_inlined_often_still_compile(compiled):
    text = "#include <pyopencl-bessel-j.cl>\n#include <pyopencl-bessel-y.cl>\n"
    text += (
        "kernel void k(global double *x) { *x = bessel_jv(x[1], x[2]) + bessel_yn(3, *x); }"
    )
    assert compiled(text, "nvidia:sm_90").kernels == ["k"]


def test_the_usual_constant_powers_are_short(compiled):
    general = "kernel void k(global float *x) { *x = pow(x[0], x[1]); }"
    all_ten, one = (compiled(t, "nvidia:ptx").code for t in (shortcuts.POWERS, general))
    assert all_ten.count(b"fma.") < one.count(b"fma.")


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


def test_a_comment_in_inline_assembly_ends_where_it_does(compiled):
    code = compiled(open_cases.text_of("comment_in_assembly"), "nvidia:ptx").code
    assert b"*/ add.u32" in code


@pytest.mark.parametrize("name", ["fourth_lane_of_a_copy", "fourth_lane_of_a_store"])
def test_three_lanes_are_stored_as_three(compiled, name):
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
    assert (b"mul.rn" in plain.code, plain.build_flags) == (True, ["-cl-opt-disable"])


def test_no_cubin_is_made_under_an_option_that_was_not_checked():
    assert flags.for_ptxas(["-cl-opt-disable", "-g"]) == ["-pic", "false", "--opt-level=0"]
    with pytest.raises(NoArtifact, match="how the driver assembles"):
        flags.for_ptxas(["-cl-nv-something-new"])


def test_a_warning_that_names_a_kernel_is_not_taken_for_its_report(compiled):
    text = dialect.entry("recursion", *dialect.BUILT["recursion"]).text
    assert len(registers_of(compiled(text, "nvidia:sm_90").code)) >= 1
