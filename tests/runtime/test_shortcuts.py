"""Second starts: each gives what the long way would."""

import os
import shutil

import pytest

from tests.support import FILL, Workspace

WITH_HEADER = f'#include "outer.h"\n{FILL}'
BY_NAME = "load_kernel('fill')"
BY_TEXT = f"Program(default_context(), {WITH_HEADER!r}).build('-Ifirst -Iin').fill"
HEADERS = {"in/outer.h": '#include "inner.h"', "in/inner.h": "#define VALUE 1"}
LONG_WAY, SHORTCUT = True, False


@pytest.fixture(autouse=True)
def _own_cache(intel, tmp_path, monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(tmp_path / "cache"))


def installed(work, targets):
    """Away from its checkout, whose files may change and which so takes no shortcut."""
    work.cli("build", "--into", "out/pkg", "--targets", targets)
    return Workspace(work / "out").write({"pkg/__init__.py": ""})


def start(out, kernel=BY_NAME, before="", **environment):
    code = f"{before}\nanswer(*outcome({kernel}), 'pkg._clkernels.prebuilt' in sys.modules)"
    return tuple(out.python(code, **environment))


def test_a_source_build_is_kept_until_the_package_or_the_options_change(work):
    out = installed(work.declare(), "")
    assert [start(out), start(out)] == [("source", 7, LONG_WAY), ("source", 7, SHORTCUT)]
    other = "load_kernel('fill', defines={'VALUE': 8})"
    assert [start(out, other)[1:] for _ in range(2)] == [(8, LONG_WAY), (8, SHORTCUT)]
    # Where `pyopencl.enable_debugging` puts its options.
    added = "cl._PLAT_BUILD_OPTIONS[cl.get_platforms()[0].name] = ['-DVALUE=9']"
    assert start(out, before=added) == ("source", 9, LONG_WAY)
    installed(work.declare(source=FILL.replace("VALUE", "-VALUE")), "")
    assert start(out) == ("source", -7, LONG_WAY)


def test_pocl_takes_a_shortcut_to_its_code_and_keeps_its_own_source_builds(
    work, use_driver
):
    use_driver("pocl")
    out = installed(work.declare(), "host")
    assert [start(out), start(out)] == [("native", 7, LONG_WAY), ("native", 7, SHORTCUT)]
    other = "load_kernel('fill', defines={'VALUE': 8})"
    assert [start(out, other) for _ in range(2)] == [("source", 8, LONG_WAY)] * 2


@pytest.mark.parametrize(
    "setting", [{"CLKERNELS_FORMATS": "source"}, {"PYOPENCL_NO_CACHE": "1"}], ids=min
)
def test_a_user_who_asks_for_plain_source_builds_gets_them(work, setting):
    out = installed(work.declare(), "host")
    assert [start(out, **setting)[2] for _ in range(2)] == [LONG_WAY] * 2


def test_variants_with_one_module_each_get_a_shortcut(work):
    matrix = "defines = { VALUE = 7 }\nmatrix = { UNUSED = [1, 2] }"
    out = installed(work.declare(kernel=matrix), "spirv")
    first, second = (f"load_kernel('fill', defines={{'UNUSED': {n}}})" for n in (1, 2))
    assert [start(out, kernel) for kernel in (first, second, second)] == [
        ("spirv", 7, LONG_WAY),
        ("cache", 7, LONG_WAY),
        ("cache", 7, SHORTCUT),
    ]


def test_warmed_code_is_kept_for_this_system_alone(work):
    out = installed(work.declare(), "")
    assert [start(out)[0], start(out, before="warm()"), start(out)] == [
        "source",
        ("cache", 7, LONG_WAY),
        ("cache", 7, SHORTCUT),
    ]
    update = "import platform; platform.freedesktop_os_release = lambda: {'ID': 'other'}"
    assert start(out, before=update) == ("source", 7, LONG_WAY)


def rewrite_in_place(out):
    """Neither its size nor its time shows it."""
    before = (out / "in/inner.h").stat()
    out.write({"in/inner.h": "#define VALUE 2"})
    os.utime(out / "in/inner.h", ns=(before.st_atime_ns, before.st_mtime_ns))


def shadow(out):
    out.write({"first/outer.h": "#define VALUE 2"})


def relink(out):
    """The old folder stays as it is, and the new one has the very same outer header."""
    out.write({"other/inner.h": "#define VALUE 2"})
    os.link(out / "in/outer.h", out / "other/outer.h")
    (out / "in").unlink()
    (out / "in").symlink_to("other")


@pytest.mark.parametrize("change", [rewrite_in_place, shadow, relink])
def test_any_change_of_the_headers_ends_a_shortcut(work, change):
    work.write(HEADERS).declare("", "include-dirs = ['in']", WITH_HEADER)
    out = installed(work, "host")
    shutil.copytree(work / "in", out / "real")
    (out / "in").symlink_to("real")
    assert [start(out, BY_TEXT)[::2] for _ in range(2)] == [
        ("native", LONG_WAY),
        ("native", SHORTCUT),
    ]
    change(out)
    assert [start(out, BY_TEXT) for _ in range(2)] == [
        ("source", 2, LONG_WAY),
        ("source", 2, SHORTCUT),
    ]


def test_a_miss_ends_when_the_headers_are_right_again(work):
    work.write(HEADERS).declare("", "include-dirs = ['in']", WITH_HEADER)
    out = installed(work, "host").write({**HEADERS, "in/inner.h": "#define VALUE 2"})
    assert start(out, BY_TEXT)[:2] == ("source", 2)
    assert start(out.write(HEADERS), BY_TEXT)[:2] == ("native", 1)


def test_damage_is_not_remembered_as_a_miss(work):
    out = installed(work.declare(), "host")
    (record,) = out.index().programs()
    file = out / "pkg/_clkernels/objects" / record.artifacts[0].digest
    whole = file.read_bytes()
    kernels = BY_NAME, f"Program(default_context(), {FILL!r}).build('-DVALUE=7').fill"
    for content, expected in ((b"damaged", "source"), (whole, "native")):
        file.write_bytes(content)
        assert [start(out, kernel)[:2] for kernel in kernels] == [(expected, 7)] * 2
