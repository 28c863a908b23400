import pytest

from tests.support import FILL

pytestmark = pytest.mark.usefixtures("cpu")
SOURCE = "#include <h.h>\n" + FILL
BUILD = f"""
    context, text = default_context(), {SOURCE!r}
    def built(options, text=text, kind=Program):
        program = kind(context, text).build(options)
        kernel = program.fill
        # Our kernels know their origin by themselves. On Intel's CPU driver, those of
        # pyopencl's class need their program kept.
        if kind is Program:
            del program
        return outcome(kernel)
"""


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
    assert work.python(
        BUILD
        + """
    class Own(Program):
        def __init__(self, source):
            self.cache = {}
            super().__init__(context, source)
            self.build(options="-Iin -DA -DB=2 -cl-mad-enable")
    program = Own(text)
    assert isinstance(program, cl.Program) and program.context == context
    assert program.source == program.get_info(cl.program_info.SOURCE) == text
    assert program.kernel_names == "fill" and not hasattr(program, "other")
    first = outcome(cl.Kernel(program, "fill"))
    answer(first, outcome(program.build("-Iin -DA=3 -DB=0").all_kernels()[0]))
    """
    ) == [["native", 12], ["source", 30]]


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


STEPS = """
    import random
    warnings.simplefilter("ignore")
    context = cl.Context(cl.get_platforms()[0].get_devices())
    first, second = context.devices
    SAME, INFO = "-Iin -DA -DB=2 -cl-mad-enable", cl.program_build_info
    words = iter if cl.VERSION[0] > 2025 else list  # earlier ones take no iterator
    STEPS = [
        *[lambda p: p.build(SAME) is p] * 3,
        lambda p: p.build(words(SAME.split()), None, None) is p,
        lambda p: p.build(options=SAME, devices=[first]) is p,
        lambda p: p.build(SAME + " -DB=5") is p,
        lambda p: p.build("-DA") is p,
        lambda p: p.compile(SAME) is p,
        lambda p: [d.name for d in p.devices] + [p.num_devices, p.context == context],
        lambda p: p.source,
        lambda p: p.get_info(cl.program_info.SOURCE),
        lambda p: [p.kernel_names, p.num_kernels],
        lambda p: [p.get_build_info(first, what) for what in (INFO.STATUS, INFO.OPTIONS)],
        lambda p: [p == p, p != cl.Program(context, text), p == cl.Program.from_int_ptr(p.int_ptr)],
        lambda p: hasattr(p, "other"),
        *[lambda p: p.get_build_info(first, INFO.BINARY_TYPE) == 4 and ran(p)] * 3,
    ]
    formats = set()

    def ran(program):
        formats.add(origin(program).format)
        kernel = program.fill
        value = value_of(kernel)
        while kernel.reference_count > 1:  # PoCL lets go of a finished command late
            pass
        return value

    def trace(kind, seed):
        program, seen = kind(context, text), []
        for step in random.Random(seed).choices(STEPS, k=6):
            try:
                seen.append(step(program))
            except cl.Error as error:
                seen.append(type(error).__name__)
                if "build" in step.__code__.co_names:
                    break  # what a failed build leaves is the driver's own affair
        return seen

    traces = [[trace(kind, seed) for seed in range(30)] for kind in (Program, cl.Program)]
    answer(traces, sorted(formats))
"""


def test_random_sequences_of_calls_give_what_pyopencl_gives(work, use_driver):
    use_driver("system-pocl")
    work.install("host", POCL_DEVICES="pthread basic")
    (ours, theirs), formats = work.python(BUILD + STEPS, POCL_DEVICES="pthread basic")
    assert formats == ["native", "source"]
    assert ours == theirs
