"""A pack that is made on the GPU's machine. It needs the compilers there."""

from benchmarks.support import environment_with
from tests.packs.test_pack import SCRIPT, pack, wheels
from tests.support import require_compiler


def test_it_holds_the_drivers_own_code_for_all_gpus(work):
    require_compiler("nvidia")
    output = pack(work.write({"script.py": SCRIPT}), 1, options=("--late-defines", "VALUE"))
    assert "1 for nvidia:sm_75, by the vendor's compiler" in output
    (wheel,) = wheels(work)
    assert {(a["target"][:6], a["from_driver"]) for a in work.artifacts(wheel)} == {
        ("nvidia", True)
    }
    python = environment_with(work / "venv", [wheel])
    output = work.run(python, "script.py", 1, -77, CLKERNELS_REPORT=1)
    assert output.startswith("value 1\nvalue -77\nclkernels: 2 of 2 programs prebuilt")
