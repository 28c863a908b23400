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


def test_it_takes_the_code_that_the_driver_made_for_the_job(work):
    require_compiler("nvidia")
    # The job's own build names its text otherwise than a second build would.
    script = SCRIPT.replace("= VALUE", "= sizeof(__FILE__)")
    made = pack(work.write({"script.py": script}), 1, options=("--targets", "nvidia:ptx"))
    python = environment_with(work / "venv", wheels(work))
    value, report = work.run(python, "script.py", 1, CLKERNELS_REPORT=1).splitlines()
    assert (value in made, "1 of 1 programs" in report) == (True, True)
