"""Tests the text edits of LLVM IR and PTX for NVIDIA: their results and refusals."""

import re

import pytest

from setuptools_clkernels.compilers.clang import llvm_ir
from setuptools_clkernels.compilers.errors import UnsupportedError
from setuptools_clkernels.compilers.nvidia import ir, printf, ptx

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


def test_prepare_changes_only_headers_and_image_parameters():
    group = "attributes #0 = { convergent noinline nounwind }\n"
    prepared = ir.prepare([ENTRY], False, KERNEL + HELPER + group)
    assert '"nvvm.reqntid"="8,1,1" #1' in prepared
    assert "entry:\n  %image = inttoptr i64 0 to ptr addrspace(1)\n  ret void" in prepared
    assert re.search(r"define internal <2 x i32> .* alwaysinline #0", prepared)
    assert "noinline #0" in ir.prepare([], False, HELPER + group)
    with pytest.raises(UnsupportedError, match="with no name"):
        ir.prepare([ENTRY], False, KERNEL.replace("%image", "%0"))


def test_printf_takes_literals_only():
    head = '@.str = private addrspace(4) constant [2 x i8] c"a\\00"\n'
    head += "declare i32 @printf(ptr, ...)\n"
    call = "  %n = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) {})\n"
    lowered = printf.lower_printf(head + call.format("@.str"))
    assert "@__clkernels_printf(ptr addrspacecast (ptr addrspace(1) @.str.printf" in lowered
    with pytest.raises(UnsupportedError, match="not a literal"):
        printf.lower_printf(head + call.format("%chosen"))


def finished(body, parameter="\t.param .u64 .ptr .global k_param_0"):
    """Return the result of `ptx.finish` for a kernel with this body and parameter."""
    kernel = f".entry k(\n{parameter}\n)\n{{\n{body}\n}}\n"
    return ptx.finish([ENTRY], f".version 6.3\n.address_size 64\n{kernel}")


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
def test_finish_refuses_ptx_that_it_does_not_recognise(arguments, cause):
    with pytest.raises(UnsupportedError, match=cause):
        finished(*arguments)


def test_the_header_is_replaced_and_nothing_else():
    body = ", texmode_independent\n.entry k(\n)\n{\n\tret; // .target sm_50\n}\n"
    code = ptx.with_header(
        f"// made by\n.version 9.0\n.target sm_90a{body}", "6.3", "sm_50"
    )
    assert code == f".version 6.3\n.target sm_50{body}"
    with pytest.raises(UnsupportedError, match="unknown form"):
        ptx.with_header(body, "6.3", "sm_50")


@pytest.mark.parametrize(
    ("instruction", "architecture"),
    [
        ("add.f16 %a", "sm_53"),
        ("{\n  fma.rn.f16x2 %a", "sm_53"),
        ("cvt.f32.f16 %a", "sm_50"),
    ],
)
def test_half_arithmetic_is_found_after_much_white_space(instruction, architecture):
    space = " \n" * 50_000 + " " * 100_000
    assert ptx.oldest_architecture(f"ret;\n{space}{instruction};") == architecture
