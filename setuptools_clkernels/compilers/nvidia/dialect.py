"""The OpenCL C that NVIDIA's driver takes: more than it announces, from clang 7."""

from __future__ import annotations

from ..clang.dialects import Dialect
from ..clang.macro_tables import table
from ..clang.meaning import Habits

TARGET = ("-target", "nvptx64-nvidia-nvcl", "--cuda-feature=+ptx63", "-nogpulib")

DIALECT = Dialect(
    name="nvidia",
    arguments=(*TARGET, "-march=sm_50", "-fgnu-keywords"),
    tables=[table("nvidia/nvidia")],
    releases=["nvidia 580."],
    default_standard="CL3.0",
    hidden_features=(
        "cl_clang_storage_class_specifiers",
        "cl_khr_fp16",
        "__opencl_c_fp64",
        "__opencl_c_images",
        "__opencl_c_3d_image_writes",
        "__opencl_c_generic_address_space",
        "__opencl_c_program_scope_global_variables",
    ),
    header="nvidia/dialect.h",
    flags=r"-cl-opt-disable|-cl-nv-(verbose|maxrregcount=\d{1,3}|opt-level=[0-4])",
    own_builtins="nvvm",
    refused_flags=["-cl-uniform-work-group-size"],
    refuses=r"label (followed by|at end of)|omitting the parameter name|\[\[\]\] attributes"
    r"|'_BitInt'|#elifn?def",
    habits=Habits(narrowest_cast=16, sets_all_bits_on_division_by_zero=True),
)
