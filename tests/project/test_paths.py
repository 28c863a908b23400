"""No path of the recording machine gets into a recording or a wheel."""

import sys

import pytest

from tests.support import FILL, everything_in, script

pytestmark = pytest.mark.usefixtures("cpu")
JOB = sys.executable, "-c", script("project/build_the_text")
SETTINGS = "[tool.clkernels]\nrecordings = ['rec']"
SEVEN = FILL.replace("VALUE", "7")


def in_the_loader(work):
    code = "patch_pyopencl()\n" + script("project/build_the_text")
    return work.python(code + "answer(outcome(program.fill))", OPTIONS="")


@pytest.mark.parametrize(
    "line",
    [
        "// generated from {}/model.c",
        "/* see\n   {}/model.c, line 3 */",
        '#line 1 "{}/model.c"',
    ],
)
@pytest.mark.parametrize("folder", ["/scratch/alice", "C:\\Users\\alice", "the project's"])
def test_a_path_that_the_compiler_ignores_is_left_out(work, line, folder):
    secret = b"alice"
    if folder == "the project's":
        folder = work.root.as_posix()
        secret = work.root.parent.name.encode()
    if line.startswith("#line"):
        folder = folder.replace("\\", "\\\\")
    work.write({"pyproject.toml": SETTINGS, "text.cl": f"{line.format(folder)}\n{SEVEN}"})
    assert "1 program" in work.cli("record", "--into", "rec", "--", *JOB, OPTIONS="")
    work.install("host")
    assert secret not in everything_in(work / "rec", work / "pkg")

    work.write({"text.cl": f"{line.format('/home/bob/src')}\n{SEVEN}"})
    assert in_the_loader(work) == ["native", 7]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('constant char log_file[] = "/scratch/alice/log";\n', ""),
        ("", "-DDUMP=/scratch/alice/dump"),
    ],
    ids=["string", "define"],
)
def test_a_program_that_holds_a_path_is_not_recorded(work, text, options):
    work.write({"text.cl": text + SEVEN})
    job = [*JOB[:2], JOB[2] + "cl.Program(context, 'kernel void other() {}').build()"]
    output = work.cli("record", "--into", "rec", "--", *job, OPTIONS=options)
    assert "fill is not recorded: its code holds an absolute path" in output
    assert len(list(work.root.glob("rec/*.program.json"))) == 1
    assert b"alice" not in everything_in(work / "rec")


def test_what_only_looks_like_a_path_is_kept(work):
    text = 'constant char unit[] = "m/s/s"; // see https://example.org/a/b\n'
    work.write(
        {"pyproject.toml": SETTINGS, "text.cl": text + FILL.replace("VALUE", "28/2/2")}
    )
    work.cli("record", "--into", "rec", "--", *JOB, OPTIONS="")
    work.install("host")
    assert in_the_loader(work) == ["native", 7]
