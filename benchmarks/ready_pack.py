"""The share of real packages' array code that the ready pack for pyopencl holds.

Run `make pyopencl-pack` first. It takes each workflow whose package is installed, as an
NVIDIA GPU, and needs none. The pack was not made from these.
"""

import importlib.util
import json
import os
import re
import subprocess
import tempfile
import traceback
from pathlib import Path

from . import corpus
from .applications import as_profile, clkernels
from .support import CLKERNELS, print_table

WORKFLOWS = {
    "pyopencl": "workflows.pyopencl(256)()",
    "silx": "workflows.silx(256)()",
    "pyFAI": "workflows.pyfai(256)()",
    "gputools": "workflows.gputools(256)()",
    "pyclesperanto_prototype": "workflows.pyclesperanto(256)()",
    "boxtree": "held_out_workflows.boxtree()",
    "gratopy": "held_out_workflows.gratopy()",
}
_ARRAY_CODE = re.compile(r"pyopencl[/\\](array|clmath|clrandom)\.py$")


def prepare():
    wheels = sorted(
        Path(os.environ.get("PACK_DIR", corpus.ROOT / "dist")).glob("pyopencl_nv*.whl")
    )
    if not wheels:
        raise SystemExit("there is no pack; run `make pyopencl-pack`")
    return wheels[-1]


def note_array_code(file):
    """Keep the programs that pyopencl writes by itself, with no expression of a user's."""
    import pyopencl as cl

    build = cl.Program.build

    def noting(program, options=None, *given, **named):
        if any(_ARRAY_CODE.search(frame.filename) for frame in traceback.extract_stack()):
            with Path(file).open("a") as log:
                print(json.dumps([program._source, options]), file=log)
        return build(program, options, *given, **named)

    cl.Program.build = noting


def build_again(file):
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    for line in set(Path(file).read_text().splitlines()):
        text, options = json.loads(line)
        cl.Program(context, text).build(options)


def measure(wheel):
    rows, head = [], "from benchmarks import held_out_workflows, ready_pack, workflows; "
    for package, call in WORKFLOWS.items():
        if not importlib.util.find_spec(package):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            (log := Path(scratch, "log")).touch()
            noting = f"{head}ready_pack.note_array_code({str(log)!r}); {call}"
            record = "record", "--into", Path(scratch, "unused"), *as_profile(noting)
            subprocess.run([*CLKERNELS, *record], cwd=corpus.ROOT, check=True)
            again = as_profile(f"{head}ready_pack.build_again({str(log)!r})")
            report = json.loads(clkernels("coverage", wheel, "--json", *again))["profiles"][
                "nvidia"
            ]
        misses = ", ".join(miss["kernel"] for miss in report["misses"])
        rows.append([package, report["programs"], report["prebuilt"], misses])
    totals = [sum(row[n] for row in rows) for n in (1, 2)]
    print_table(
        ["workflow", "programs of array code", "in the pack", "missed"],
        [*rows, ["all", *totals, ""]],
    )
