import shutil
import sys

import pytest

from tests.support import FILL, needs_posix, needs_the_drivers_world, script

pytestmark = pytest.mark.usefixtures("pocl")
MATRIX = "matrix = { VALUE = [7, 8] }\nlocal-sizes = [[4]]"


def test_prebuilt_defines_load_natively_and_others_from_source(work):
    work.declare("", MATRIX).install("host,spirv")
    found = work.python("""
        kernels = [load_kernel("fill", defines=d) for d in ({}, {"VALUE": "8"}, {"VALUE": 9})]
        assert all(type(k) is cl.Kernel and k.context == default_context() for k in kernels)
        assert load_kernel("fill").int_ptr != kernels[0].int_ptr
        assert type(load_program("fill")) is cl.Program
        assert origin(load_program("fill").fill).format == "native"
        answer([outcome(k) for k in kernels], str(origin(kernels[0])), str(origin(kernels[2])))
    """)
    assert found == [
        [["native", 7], ["native", 8], ["source", 9]],
        "native (host)\n  compiled by the vendor's own compiler\n"
        "  passed over spirv: the driver takes no SPIR-V",
        "source\n  passed over prebuilt code: these defines and options were not prebuilt",
    ]


@pytest.mark.parametrize("driver", ["system-pocl", "pypi-pocl"])
def test_a_declared_local_size_is_not_compiled_at_launch(work, use_driver, driver):
    use_driver(driver)
    work.declare("", MATRIX).install("host")
    code = """
        import glob
        compiled = lambda: glob.glob(os.environ["POCL_CACHE_DIR"] + "/**/*.so", recursive=True)
        kernel = load_kernel("fill")
        before = compiled()
        answer(outcome(kernel), len(before), compiled() == before)
    """
    # One library for small ranges, and one for large ones.
    expected = [["native", 7], 2, True]
    assert work.python(code, POCL_CACHE_DIR=work.root.parent / "pocl") == expected


def test_formats_can_be_restricted(work):
    work.declare().install("host")
    code = "answer(outcome(load_kernel('fill')))"
    assert work.python(code, CLKERNELS_FORMATS="source") == ["source", 7]
    assert work.python(code, CLKERNELS_FORMATS="native") == ["native", 7]
    assert work.python(code, PYOPENCL_BUILD_OPTIONS="-DVALUE=3") == ["source", 3]
    command = sys.executable, "-c", "import pkg._clkernels as k; k.load_kernel('fill')"
    assert "host: CLKERNELS_FORMATS does not allow native" in work.run(
        *command, status=1, CLKERNELS_FORMATS="ptx"
    )
    assert "unknown format 'nativ'" in work.run(
        *command, status=1, CLKERNELS_FORMATS="nativ"
    )


def test_entries_and_unknown_names(work):
    work.write(
        {
            "two.cl": "kernel void a() {} kernel void b() {}",
            "one.cl": "kernel void x() {}",
        }
    )
    work.declare("kernels.two = 'two.cl'\nkernels.one = 'one.cl'").install("host")
    names, unknown, ambiguous = work.python("""
        def refusal(*arguments):
            try:
                load_kernel(*arguments)
            except UnknownKernelError as error:
                return str(error)
        kernels = load_kernel("one"), load_kernel("two", entry="b")
        answer([k.function_name for k in kernels], refusal("fil"), refusal("two"))
    """)
    assert names == ["x", "b"]
    assert "Did you mean 'fill'? It has: fill, one, two." in unknown
    assert "It has: a, b. Pass one as `entry`." in ambiguous


def test_importing_is_light_and_choices_are_logged(work):
    work.declare().install("host")
    code = """if True:
        import logging, sys, pkg._clkernels as loader
        print(sorted({"numpy", "pyopencl", "setuptools_clkernels"} & set(sys.modules)))
        logging.basicConfig(level="INFO")
        loader.load_kernel("fill")
    """
    lines = work.run(sys.executable, "-c", code).splitlines()
    assert {"[]", "INFO:clkernels:fill: native (host)"} <= set(lines)


def test_a_load_reads_only_what_it_needs(work):
    work.declare("", MATRIX).install("host,spirv")
    opened = work.python("""
        opened = []
        sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
        load_program("fill")
        answer([name for name in opened if "objects" in name])
    """)
    assert len(opened) == 3  # the declaration, the stored program and one artifact


@pytest.mark.parametrize(("targets", "expected"), [("host", "native"), ("spirv", "source")])
def test_from_a_zip(work, targets, expected):
    work.declare("", "", '#include "h.h"\n' + FILL).write({"cl/h.h": "#define VALUE 5"})
    work.install(targets)
    archive = shutil.make_archive(work / "a zip", "zip", work.root, "pkg")
    for folder in ("pkg", "cl"):
        shutil.rmtree(work / folder)
    assert work.python("answer(outcome(load_kernel('fill')))", PYTHONPATH=archive) == [
        expected,
        5,
    ]


def test_files_as_people_save_them_and_defines_that_stay_text(work):
    source = '#include "gärd.h"\n#include "gärd.h"\n#include WHICH\n// é\n' + FILL.strip()
    defines = r"""
        headers = ["cl/later.h"]
        matrix.WHICH = ['"bom.h"', '"latin.h"']
        defines = { TEXT = '''"a b; $(exit) `x` \"q\" -o"''', 'TWICE(x)' = "(2 * (x))" }
    """
    work.declare("", defines, b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    work.write(
        {
            "cl/gärd.h": b'#pragma once\r\n#include "g\xc3\xa4rd.h"\r\nconstant char t[] = TEXT;',
            "cl/bom.h": b"\xef\xbb\xbf#define VALUE \\\r\n TWICE(sizeof t)",
            "cl/latin.h": b'// caf\xe9\n#define VALUE (uchar)"\xe9b"[0] // \xe9',
            "cl/later.h": "#define VALUE 3",
        }
    )
    work.install("host,spirv", CLKERNELS_STRICT=1)
    code = """
        names = ("bom", "latin", "later")
        answer([outcome(load_kernel("fill", defines={"WHICH": f'"{n}.h"'})) for n in names])
    """
    assert work.python(code) == [["native", 48], ["native", 233], ["source", 3]]
    found = work.python(code, CLKERNELS_FORMATS="source")
    assert found == [["source", 48], ["source", 233], ["source", 3]]


@pytest.mark.parametrize(
    ("built_on", "expected"), [("pthread basic", "native"), ("pthread", "source")]
)
@needs_the_drivers_world
def test_two_devices_in_one_context(work, built_on, expected):
    work.declare().install("host", POCL_DEVICES=built_on)
    code = """
        context = cl.Context(cl.get_platforms()[0].get_devices())
        kernel = load_kernel("fill", context)
        answer(origin(kernel).format, [value_of(kernel, d) for d in context.devices])
    """
    assert work.python(code, POCL_DEVICES="pthread basic") == [expected, [7, 7]]


@pytest.mark.parametrize("formats", ["native", "source"])
def test_contexts_are_not_kept_alive(work, formats):
    work.declare().install("host")
    code = script("runtime/short_lived_contexts")
    assert work.python(code, CLKERNELS_FORMATS=formats) == [[formats, 7, 1]] * 3


@needs_posix
def test_many_threads_and_processes_at_once(work):
    work.declare("", MATRIX).install("host")
    code = script("runtime/many_at_once")
    found = work.python(code, POCL_CACHE_DIR=work.root.parent / "pocl")
    assert found == [[["native", 7], ["native", 8]] * 8] * 8


def test_two_packages_keep_apart(work):
    work.declare().install("host")
    work.declare("", "defines = { VALUE = 2 }").install("host", name="other")
    assert work.python("""
        import other._clkernels as other
        answer(outcome(load_kernel("fill")), outcome(other.load_kernel("fill")))
    """) == [["native", 7], ["native", 2]]


def test_no_platform_says_how_to_get_one(work, use_driver):
    work.declare().install("spirv")
    use_driver("none")
    code = "import pkg._clkernels as k; k.load_kernel('fill')"
    last = work.run(sys.executable, "-c", code, status=1).splitlines()[-1]
    assert "NoDeviceError" in last
    assert "pip install pocl-binary-distribution" in last


@pytest.mark.windows
def test_the_raw_device_query_reaches_the_driver(work):
    work.declare().install("spirv")
    assert work.python("""
        from pkg._clkernels.driver import raw_info
        handle = default_context().devices[0].int_ptr
        answer([raw_info("clGetDeviceInfo", handle, query) for query in (0x100D, 0x4250)])
    """) == [64, 0]


@needs_the_drivers_world
def test_usages_that_must_not_change_a_programs_meaning(work):
    source = "#ifndef VALUE\n#define VALUE 0\n#endif\n" + FILL
    work.declare("", "", source).install("host")
    assert work.python("""
        held = load_program("fill", defines={"VALUE": 5}).build().build(None, None)
        again = load_kernel("fill", defines={"VALUE": 5})
        flagged = load_kernel("fill", defines={"VALUE": np.True_})
        answer([value_of(kernel) for kernel in (held.fill, again, flagged)])
    """) == [5, 5, 1]
    code = "answer(outcome(load_kernel('fill')))"
    assert work.python(code, POCL_EXTRA_BUILD_FLAGS="-DVALUE=3") == ["source", 3]


def test_a_define_with_punctuation_ranks_as_any_other(work):
    work.declare("", "defines = { VALUE = '(1 + 2)' }").install("host")
    code = "answer(outcome(load_kernel('fill')))"
    assert work.python(code) == ["native", 3]
    assert work.python(code, PYOPENCL_BUILD_OPTIONS="-DVALUE=9") == ["source", 9]


def test_a_wrong_context_is_named(work):
    work.declare().install("spirv")
    command = sys.executable, "-c"
    load = "import pkg._clkernels as k; k.load_kernel('fill', {})"
    output = work.run(*command, load.format({"VALUE": 1}), status=1)
    assert "must be a pyopencl.Context, not dict" in output
    output = work.run(*command, load.format(None), status=1, PYOPENCL_CTX="9")
    assert "Check PYOPENCL_CTX, which is '9'" in output


@pytest.mark.parametrize(
    ("target", "from_driver", "maker"),
    [("host", True, "the vendor's own compiler"), ("spirv", False, "clang")],
)
def test_origin_and_doctor_say_whose_compiler_made_it(
    work, spirv, target, from_driver, maker
):
    work.declare().install(target)
    code = "found = origin(load_kernel('fill')); answer(found.from_driver, str(found))"
    found, text = work.python(code)
    assert (found, text.splitlines()[1]) == (from_driver, f"  compiled by {maker}")
    assert f"compiled by {maker}" in work.cli("doctor", "pkg")


def test_programs_for_values_without_end_are_let_go(work, spirv):
    work.declare("late-defines = ['VALUE']").install("spirv")
    code = script("runtime/endless_values")
    assert work.python(code) == [list(range(1, 50)), 33, True]


def test_intels_cpu_driver_gets_spirv_only_on_request(work, intel):
    work.declare().install("spirv")
    code = "answer(str(origin(load_kernel('fill'))))"
    found = work.python(code, PYOPENCL_NO_CACHE=1)
    assert found.startswith("source\n  passed over spirv: SPIR-V is not known to be better")
    found = work.python(code, PYOPENCL_NO_CACHE=1, CLKERNELS_FORMATS="spirv,source")
    assert found.startswith("spirv")
