"""Recordings and packages contain no absolute paths, and no headers that are never read."""

import shutil

import pytest

from tests.recorder.support import ONE, outcome
from tests.support import FILL, everything_in

HEADERS = {
    "../private/licence.h": '#include "key.h"\nSECRET',
    "../private/key.h": "SECRET",
    "../shared/doubles.h": "#define VALUE 7",
    "../shared/mac.h": "// for a Mac",
    "in/h.h": """
        #ifndef __OPENCL_VERSION__
        #include "../../private/licence.h"
        #elif defined(__APPLE__)
        #include "../../shared/mac.h"
        #endif
        #ifdef cl_khr_fp64
        #include "../../shared/doubles.h"
        #endif
    """,
}


@pytest.mark.parametrize(
    "line", ['#line 1 "{}/model.c"', '# 7 "{}/model.c" 1', "/* made from {}/model.c */"]
)
def test_a_path_in_a_line_or_a_comment_is_not_shipped_and_causes_no_miss(project, line):
    def text_made_in(folder):
        project.write({"in/h.h": line.format(folder) + "\n#define VALUE 7"})
        return f'{line.format(folder)}\n#include "h.h"\n{FILL}'

    authors_text = text_made_in(project.root.as_posix())
    project.record(given=[f"{authors_text}|-Iin"])
    project.build("host", CLKERNELS_STRICT=1)
    assert project.root.name.encode() not in everything_in(project / "rec", project / "pkg")

    users_text = text_made_in("/opt/venv/site-packages/p")
    assert outcome(project, users_text, "-Iin") == ["native", 7]


def test_a_program_whose_meaning_depends_on_an_absolute_path_is_not_recorded(project):
    uses_file_name = "#define VALUE sizeof(__FILE__)\n" + FILL
    absolute_line = f'#line 1 "/a/k.c"\n{uses_file_name}'
    relative_line = f'#line 1 "k.c"\n{uses_file_name}'
    path_in_string = f'constant char p[] = "{project.root.as_posix()}/x"; {ONE}'
    output = project.record(given=[absolute_line, path_in_string, relative_line])
    assert "fill is not recorded: it holds an absolute path, and uses __FILE__" in output
    assert "one is not recorded: its code holds" in output
    project.build("host")
    assert outcome(project, absolute_line) == ["source", 7]


def test_a_header_that_no_compiler_reads_is_not_copied_and_need_not_be_installed(project):
    text = f'#include "h.h"\n{FILL}'
    project.write(HEADERS).record(given=[f"{text}|-Iin"])
    project.build("host", CLKERNELS_STRICT=1)
    everything = everything_in(project / "rec", project / "pkg")
    assert b"SECRET" not in everything
    assert b"for a Mac" in everything
    assert "lacks 0" in project.record("--check", given=[f"{text}|-Iin"])
    assert outcome(project, text, "-Iin") == ["native", 7]

    shutil.rmtree(project / "../private")
    assert outcome(project, text, "-Iin") == ["native", 7]


def test_a_header_named_only_by_has_include_must_exist_but_is_not_copied(project):
    text = '#if __has_include("../private/key.h")\n'
    text += f"#define VALUE 1\n#else\n#define VALUE 2\n#endif\n{FILL}"
    project.write(HEADERS).record(given=[f"{text}|-I."])
    project.build("host", CLKERNELS_STRICT=1)
    assert b"SECRET" not in everything_in(project / "rec", project / "pkg")
    assert outcome(project, text, "-I.") == ["native", 1]

    shutil.rmtree(project / "../private")
    assert outcome(project, text, "-I. -DOTHER=1") == ["source", 2]
    assert outcome(project, text, "-I.")[0] == "source"


@pytest.mark.parametrize(
    "settings", ["generators = ['make:programs']", "kernels.fill = 'in/k.cl'"]
)
def test_an_unread_header_is_not_copied_for_a_generated_or_declared_program(
    project, settings
):
    text = '#ifndef __OPENCL_VERSION__\n#include "../../private/licence.h"\n#endif\n'
    text += f"#define VALUE 7\n{FILL}"
    generator = f"def programs(): yield {text!r}, '-Iin'"
    project.write({**HEADERS, "in/k.cl": text, "make.py": generator})
    project.write({"pyproject.toml": f"[tool.clkernels]\n{settings}"})
    project.build("host", CLKERNELS_STRICT=1)
    assert b"SECRET" not in everything_in(project / "pkg")
    assert outcome(project, text, "-Iin") == ["native", 7]
