"""Recording changes nothing for the job, and neither does the pack that comes of it."""

import shutil
import sys

from tests.support import FILL, PRELUDE, everything_in

BUILD = f"{PRELUDE}program = cl.Program(cl.create_some_context(False), {FILL!r})\n"
IN_THE_PACK = "import ours\nfrom ours._clkernels import origin\n"


def make_pack(work, job, **variables):
    output = work.cli(
        "pack", "--name=ours", "--into=.", "--", sys.executable, "-c", job, **variables
    )
    shutil.unpack_archive(next(work.root.glob("ours-*.whl")), work.root, "zip")
    return output


def test_the_job_keeps_its_build_options_and_the_recording_does_not(work, cpu):
    job = BUILD + "print('result', value_of(program.build('-DVALUE=1').fill))"
    command = "record", "--into", "rec", "--", sys.executable, "-c", job
    assert "result 4242" in work.cli(*command, PYOPENCL_BUILD_OPTIONS="-DVALUE=4242")
    assert b"VALUE=4242" not in everything_in(work / "rec")


def test_a_program_whose_arguments_are_asked_about_is_left_to_source(work, intel):
    job = BUILD + "program.build('-DVALUE=1', cache_dir=False)\n"
    job += "name = program.fill.get_arg_info(0, cl.kernel_arg_info.NAME)\n"
    job += "other = cl.Program(program.context, 'kernel void other() {}').build()\n"
    make_pack(work, job)
    tell = "print(name, origin(program).format, origin(other).format)"
    output = work.run(sys.executable, "-c", IN_THE_PACK + job + tell)
    assert output.split() == ["out", "source", "native"]


def test_a_load_does_not_read_the_recorded_launches(work, intel):
    job = BUILD + "kernel = program.build('-DVALUE=1').fill\n"
    launches = """
queue = cl.CommandQueue(kernel.context)
buffer = cl.Buffer(kernel.context, cl.mem_flags.WRITE_ONLY, 8000)
for size in range(1, 2000):
    kernel(queue, (size,), None, buffer).wait()
"""
    make_pack(work, job + launches)
    spy = "import sys\nopened = []\n"
    spy += (
        "sys.addaudithook(lambda event, args: event == 'open' and opened.append(args[0]))\n"
    )
    tell = "print(origin(program).format, *(n for n in opened if 'objects' in str(n)), sep='\\n')"
    output = work.run(sys.executable, "-c", spy + IN_THE_PACK + job + tell)
    chosen, stored_program, _artifact = output.splitlines()
    assert chosen == "native"
    assert (work / stored_program).stat().st_size < 1000
