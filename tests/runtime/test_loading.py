"""Damage and refusals end in a right result or a clear message. CPU drivers only."""

import os
import sys

import pytest

from tests.support import ALL_FORMATS, FILL

LOAD = """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        kernel = load_kernel("fill")
    damage = [str(w.message) for w in caught if w.category is DamagedDataWarning]
    answer(outcome(kernel), damage, str(origin(kernel)))
"""
DAMAGES = {
    "truncated": lambda file, data: file.write_bytes(data[: len(data) // 2]),
    "flipped": lambda file, data: file.write_bytes(
        data[:50] + bytes([data[50] ^ 1]) + data[51:]
    ),
    "missing": lambda file, data: file.unlink(),
}


@pytest.mark.parametrize("what", ["artifact", "program"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_object_never_reaches_the_driver(work, pocl, damage, what):
    work.declare().install("host")
    name = work.program_object()
    if what == "artifact":
        name = work.index().program(name).artifacts[0].digest
    file = work / "pkg/_clkernels/objects" / name
    DAMAGES[damage](file, file.read_bytes())
    result, (warning,), _ = work.python(LOAD)
    assert result == ["source", 7]
    assert name in warning
    assert name in work.cli("verify", "pkg", status=1)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 99}'])
def test_a_damaged_index(work, pocl, text):
    work.declare().install("host")
    work.write({"pkg/_clkernels/index.json": text})
    refusal, result = work.python(f"""
        try:
            load_kernel("fill")
        except DamagedDataError as error:
            program = Program(default_context(), {FILL!r}).build("-DVALUE=7")
            answer(str(error), outcome(program.fill))
    """)
    assert "index.json" in refusal
    assert "Reinstall the package" in refusal
    assert result == ["source", 7]


@pytest.mark.parametrize(
    ("driver", "target", "change", "stage"),
    [
        (
            "pocl",
            "host",
            lambda a, code: (a, b"no binary" * 99),
            "clCreateProgramWithBinary",
        ),
        # A module that asks for a capability which OpenCL does not have.
        (
            "intel",
            "spirv",
            lambda a, code: (a, code[:20] + b"\x11\0\2\0\xff\xff\0\0" + code[20:]),
            "clBuildProgram",
        ),
        (
            "pocl",
            "host",
            lambda a, code: (a._replace(kernels=["gone"]), code),
            "kernel gone",
        ),
    ],
    ids=["create", "build", "kernel"],
)
def test_a_real_drivers_refusal_leads_to_source(
    work, use_driver, driver, target, change, stage
):
    use_driver(driver)
    work.declare().install(target)
    work.forge(change)
    result, _, reasons = work.python(LOAD, CLKERNELS_FORMATS=ALL_FORMATS)
    assert result == ["source", 7]
    assert stage in reasons
    assert stage in work.cli("verify", "pkg", status=1)


@pytest.mark.parametrize("error", ["MemoryError", "RuntimeError", "LogicError"])
def test_any_error_code_leads_to_source(work, pocl, error):
    work.declare().install("host")
    fail_once = f"""
    real = cl._cl._Program._build
    def refuse(*args, **kwargs):
        cl._cl._Program._build = real
        raise cl.{error}(cl._cl._ErrorRecord(msg="no", code=-9999, routine="clBuildProgram"))
    cl._cl._Program._build = refuse
    """
    assert work.python(fail_once + LOAD)[0] == ["source", 7]


def test_a_binary_from_another_pocl_build_is_not_used(work, use_driver):
    use_driver("pypi-pocl")
    work.declare().install("host")
    use_driver("system-pocl")
    result, _, reasons = work.python(LOAD)
    assert result == ["source", 7]
    assert "was built for the platform version" in reasons


@pytest.mark.parametrize("field", ["driver version", "device version"])
def test_the_same_name_under_another_driver_or_cpu(work, pocl, field):
    def age(artifact, code):
        identity = {**artifact.requires.identity, field: "other"}
        return artifact._replace(
            requires=artifact.requires._replace(identity=identity)
        ), code

    work.declare().install("host")
    work.forge(age)
    result, _, reasons = work.python(LOAD)
    assert result == ["source", 7]
    assert f"was built for the {field} 'other'" in reasons


def test_what_the_driver_made_of_spirv_is_kept_and_checked(work, spirv, monkeypatch):
    work.declare().install("spirv")
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(work / "cache"))
    assert [work.python(LOAD)[0] for _ in range(2)] == [["spirv", 7], ["cache", 7]]
    assert work.python(LOAD, PYOPENCL_NO_CACHE=1)[0] == ["spirv", 7]
    (entry,) = work.root.glob("cache/*/*")
    DAMAGES["flipped"](entry, entry.read_bytes())
    result, (warning,), _ = work.python(LOAD)
    assert (result, "cache entry" in warning) == (["spirv", 7], True)
    assert work.python(LOAD)[0] == ["cache", 7]


def test_a_read_only_install_and_home(work, spirv):
    work.declare().install("spirv")
    before = sorted(work.root.rglob("*"))
    # Permissions do not stop root, but nobody can make a folder inside a file.
    nowhere = f"{os.devnull}/home"
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "CLKERNELS_CACHE_DIR"], nowhere)
    places["PYTHONDONTWRITEBYTECODE"] = 1
    # pyopencl itself needs its own caches either turned off or somewhere writable.
    for own in (
        {"PYOPENCL_NO_CACHE": 1},
        {"XDG_CACHE_HOME": work.root.parent / "pyopencl"},
    ):
        assert work.python(LOAD, **{**places, **own})[:2] == [["spirv", 7], []]
    assert sorted(work.root.rglob("*")) == before


def test_a_source_error_reaches_the_caller_as_pyopencls_own(work, pocl):
    work.declare().install("host")
    code = "import pkg._clkernels as k; k.load_kernel('fill', defines={'VALUE': 'oops'})"
    output = work.run(sys.executable, "-c", code, status=1)
    assert "pyopencl._cl.RuntimeError: clBuildProgram failed" in output


def test_origin_tells_when_intels_driver_recompiled(work, intel):
    work.declare().install("host")
    # Only the GPU driver writes this, so the CPU driver's log is replaced.
    with_log = """
    cl._cl._Program.get_build_info = lambda *args: "warning: module got recompiled from IR"
    """
    assert work.python(LOAD)[0] == ["native", 7]
    result, _, reasons = work.python(with_log + LOAD)
    assert result == ["spirv", 7]
    assert "the driver recompiled it" in reasons
