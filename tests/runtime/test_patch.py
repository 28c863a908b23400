import textwrap

import pytest

from tests.support import FILL, script

pytestmark = pytest.mark.usefixtures("cpu")
SOURCE = "#include <h.h>\n" + FILL
# Goes before the code of most tests, which is indented.
BUILD = textwrap.indent(script("runtime/build_by_text"), "    ")


@pytest.fixture
def work(work):
    kernel = (
        "include-dirs = ['in']\ndefines = { A = 1, B = 2 }\noptions = ['-cl-mad-enable']"
    )
    work.declare("", kernel, SOURCE).write({"in/h.h": "#define VALUE (10 * A + B)"})
    work.install("host", CLKERNELS_STRICT=1)
    return work


def test_equivalent_spellings_find_the_declared_program(work):
    work.write({"copy/h.h": b"\xef\xbb\xbf#define VALUE (10 * A + B)"})
    found = work.python(
        BUILD
        + r"""
    answer([
        built("-I in -DA -DB=2 -cl-mad-enable"),
        built(["-cl-mad-enable", "-D B=2", "-D", "A=1", "-Icopy"]),
        built(("-Iin", "-DA", "-DB=2", "-cl-mad-enable"), text.replace("\n", "\r\n")),
    ])
    """
    )
    assert found == [["native", 12]] * 3


def test_another_define_header_option_or_text_never_matches(work):
    work.write({"other/h.h": "#define VALUE 5"})
    same = "-Iin -DA -DB=2 -cl-mad-enable"
    found = work.python(
        BUILD
        + f"""
    results = [
        built("{same} -DB=3"),
        built("-Iother {same}"),
        built("-Iin -DA -DB=2"),
        built("{same} -Dout=o"),
        built("{same}", text.replace("VALUE", "-VALUE")),
    ]
    os.environ["PYOPENCL_BUILD_OPTIONS"] = "-DA=4"
    answer([*results, built("{same}")])
    """
    )
    assert found == [["source", value] for value in (13, 5, 12, 12, -12, 42)]


def test_it_is_a_true_subclass_that_can_be_subclassed(work):
    assert work.python(script("runtime/subclass")) == [["native", 12], ["source", 30]]


def test_a_miss_raises_what_pyopencl_raises(work):
    ours, theirs = work.python(
        BUILD
        + """
    def failure(kind):
        try:
            built("", "kernel void fill() { oops; }", kind)
        except Exception as error:
            return [repr(type(error)), error.code, error.routine, "oops" in str(error)]
    answer(failure(Program), failure(cl.Program))
    """
    )
    assert ours == theirs
    assert ours[-1]


def test_plain_pyopencl_is_reached_only_on_request(work):
    assert work.python(
        BUILD
        + """
    options = "-Iin -DA -DB=2 -cl-mad-enable"
    before = built(options, kind=cl.Program)
    patch_pyopencl()
    answer(before, built(options, kind=cl.Program), built("-Iin -DA -DB", kind=cl.Program))
    """
    ) == [["source", 12], ["native", 12], ["source", 11]]


def test_a_miss_reads_no_header_if_nothing_fits(work):
    code = f"""{BUILD}
    opened = []
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    found = built("-Iin -DA -DB=2 -cl-mad-enable")
    answer(found, any(name.endswith("h.h") for name in opened))
    """
    assert work.python(code) == [["native", 12], True]
    # pyopencl's own cache would read it.
    found = work.python(code, CLKERNELS_FORMATS="source", PYOPENCL_NO_CACHE="1")
    assert found == [["source", 12], False]


def test_a_patched_miss_keeps_its_reason_when_pyopencl_has_it_cached(work, intel):
    code = f"""
    patch_pyopencl()
    program = cl.Program(default_context(), {FILL!r}).build("-DVALUE=1")
    answer(str(origin(program)), str(origin(program.fill)))
    """
    for _ in range(2):
        of_program, of_kernel = work.python(code)
        assert of_program == of_kernel
        assert of_program.startswith("source\n  passed over prebuilt code: no program")


def test_a_plain_build_from_pyopencls_cache_is_source(work, intel):
    work.declare().install("")
    code = (
        "answer(origin(cl.Program(default_context(), 'kernel void k() {}').build()).format)"
    )
    assert [work.python(code), work.python(code)] == ["source", "source"]


def test_options_from_a_generator_and_a_look_before_building(work):
    found = work.python(
        BUILD
        + """
    def options(b):
        return (word for word in ("-Iin", "-DA", f"-DB={b}", "-cl-mad-enable"))
    program = Program(context, text)
    with warnings.catch_warnings(record=True):
        held = {program: program.devices}
    results = [built(options(2)), built(options(3)), outcome(program.build(options(2)).fill)]
    patch_pyopencl()
    answer([*results, built(options(3), kind=cl.Program)], program in held)
    """
    )
    assert found == [[["native", 12], ["source", 13], ["native", 12], ["source", 13]], True]


def test_random_sequences_of_calls_give_what_pyopencl_gives(work, use_driver):
    use_driver("system-pocl")
    work.install("host", POCL_DEVICES="pthread basic")
    (ours, theirs), formats = work.python(
        script("runtime/random_calls"), POCL_DEVICES="pthread basic"
    )
    assert formats == ["native", "source"]
    assert ours == theirs
