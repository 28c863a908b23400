"""A posed device answers as a real one, and has the local device behind it."""

import json
import sys

import pytest

from setuptools_clkernels.project import recording_files
from setuptools_clkernels.recorder.profiles import built_in, load_profiles
from tests.support import needs_links

ASK_EVERYTHING = """
import json, warnings, pyopencl as cl
warnings.simplefilter("ignore")
def answered(subject, queries):
    for name in filter(str.isupper, dir(queries)):
        try:
            assert getattr(subject, name.lower()) == subject.get_info(getattr(queries, name))
            yield name
        except cl.Error:
            pass
platform = cl.get_platforms()[0]
device = platform.get_devices()[0]
names = [*answered(device, cl.device_info)], [*answered(platform, cl.platform_info)]
open("answers.json", "w").write(json.dumps([device.version, device.extensions, *names]))
cl.Program(cl.Context([device]), "kernel void k() {}").build()
"""
# pyopencl has a name for these, and no code that asks a driver.
NEVER_ASKED = {
    "IMAGE_BASE_ADDRESS_ALIGNMENT",
    "IMAGE_PITCH_ALIGNMENT",
    "PRINTF_BUFFER_SIZE",
}
OF_EXTENSIONS = {"HALF_FP_CONFIG", "SPIR_VERSIONS", "EXT_MEM_PADDING_IN_BYTES_QCOM"}
FROM_2_1 = {"IL_VERSION", "MAX_NUM_SUB_GROUPS", "SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS"}
FROM_3_0 = {
    *("ATOMIC_FENCE_CAPABILITIES", "ATOMIC_MEMORY_CAPABILITIES", "NUMERIC_VERSION"),
    *("BUILT_IN_KERNELS_WITH_VERSION", "DEVICE_ENQUEUE_CAPABILITIES", "PIPE_SUPPORT"),
    *("EXTENSIONS_WITH_VERSION", "GENERIC_ADDRESS_SPACE_SUPPORT", "ILS_WITH_VERSION"),
    *("NON_UNIFORM_WORK_GROUP_SUPPORT", "OPENCL_C_ALL_VERSIONS", "OPENCL_C_FEATURES"),
    *("PREFERRED_WORK_GROUP_SIZE_MULTIPLE", "WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT"),
}
SUFFIXES = "_AMD", "_NV", "_INTEL", "_QCOM", "_EXT", "_ARM", "_IMG", "_ALTERA", "_KHR"


@pytest.mark.parametrize("name", built_in())
def test_a_profile_answers_each_query_that_its_version_of_opencl_has(project, name):
    import pyopencl as cl

    file = next(p.file for p in load_profiles(name) if p.name == name)
    project.write({"script.py": ASK_EVERYTHING}).record("--as", file)
    version, extensions, *answered = json.loads((project / "answers.json").read_bytes())
    # A driver has no parent to give for a root device, or says that it has none.
    excused = NEVER_ASKED | OF_EXTENSIONS | {"PARENT_DEVICE"}
    if not version.startswith("OpenCL 3"):
        excused |= FROM_2_1 | FROM_3_0
    for queries, names in zip((cl.device_info, cl.platform_info), answered, strict=True):
        asked = {n for n in dir(queries) if n.isupper() and not n.endswith(SUFFIXES)}
        assert asked - excused - set(names) == set()
    if "cl_nv_device_attribute_query" in extensions:
        assert {n for n in dir(cl.device_info) if n.endswith("_NV")} <= set(answered[0])


BOTH_DEVICES = """
import pyopencl as cl
def context_with(kind):
    for platform in cl.get_platforms():
        properties = [(cl.context_properties.PLATFORM, platform)]
        context = cl.Context(dev_type=cl.device_type.ALL, properties=properties)
        if context.devices[0].type & kind:
            return context
gpu, cpu = contexts = context_with(cl.device_type.GPU), context_with(cl.device_type.CPU)
assert gpu.devices != cpu.devices and "NVIDIA" in cl.create_some_context(False).devices[0].name
for name, context in zip(("on_gpu", "on_cpu"), contexts):
    queue = cl.CommandQueue(context)
    device, platform = queue.device, queue.device.platform
    assert ("NVIDIA" in device.name) == ("NVIDIA" in platform.name) == (context is gpu)
    assert cl.get_platforms()[cl.get_platforms().index(platform)].get_devices() == [device]
    program = cl.Program(context, "kernel void %s() {}" % name).build()
    cl.Kernel(program, name)(queue, (1,), None).wait()
"""


def test_the_local_device_stays_behind_the_posed_one_and_is_not_recorded(project):
    project.write({"script.py": BOTH_DEVICES}).record("--as", "nvidia")
    (stored,) = recording_files.load_all(project / "rec")
    assert stored.name.startswith("on_gpu-")


@pytest.mark.skipif(sys.platform == "win32", reason="needs sockets in the file system")
def test_multiprocessing_has_room_for_its_sockets(project):
    folder = project / ("long" * 20)
    folder.mkdir()
    script = (project / "script.py").read_text()
    script += "import multiprocessing as m; m.get_context('fork').Manager().shutdown()"
    project.write({"script.py": script}).record(
        "--as", "nvidia", given=["kernel void k() {}"], TMPDIR=folder
    )


@needs_links
def test_the_posed_home_has_the_users_documents(project):
    project.write({"home/data/in.txt": "7", "home/notes.txt": "8"})
    script = (project / "script.py").read_text() + "from pathlib import Path\n"
    script += "names = 'data/in.txt', 'notes.txt'\n"
    script += "print('READ', *((Path.home() / name).read_text() for name in names))"
    home = dict.fromkeys(("HOME", "USERPROFILE"), project / "home")
    output = project.write({"script.py": script}).record(
        "--as", "nvidia", given=["kernel void k() {}"], **home
    )
    assert "READ 7 8" in output
    assert (project / "home/data/in.txt").exists()
