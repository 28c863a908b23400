"""A posing device answers as a real one does, and the local device stays available."""

import json

import pytest

from setuptools_clkernels.project import recording_files
from setuptools_clkernels.recorder.profiles import built_in, load_profiles
from tests.recorder.support import AS_NVIDIA
from tests.support import script

# pyopencl has names for these queries, but no code that sends them to a driver.
NEVER_ASKED = {
    "IMAGE_BASE_ADDRESS_ALIGNMENT",
    "IMAGE_PITCH_ALIGNMENT",
    "PRINTF_BUFFER_SIZE",
}
FROM_EXTENSIONS = {"HALF_FP_CONFIG", "SPIR_VERSIONS", "EXT_MEM_PADDING_IN_BYTES_QCOM"}
SINCE_2_1 = {
    "IL_VERSION",
    "MAX_NUM_SUB_GROUPS",
    "SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS",
}
SINCE_3_0 = {
    "ATOMIC_FENCE_CAPABILITIES",
    "ATOMIC_MEMORY_CAPABILITIES",
    "BUILT_IN_KERNELS_WITH_VERSION",
    "DEVICE_ENQUEUE_CAPABILITIES",
    "EXTENSIONS_WITH_VERSION",
    "GENERIC_ADDRESS_SPACE_SUPPORT",
    "ILS_WITH_VERSION",
    "NON_UNIFORM_WORK_GROUP_SUPPORT",
    "NUMERIC_VERSION",
    "OPENCL_C_ALL_VERSIONS",
    "OPENCL_C_FEATURES",
    "PIPE_SUPPORT",
    "PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
    "WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT",
}
EXTENSION_SUFFIXES = (
    "_AMD",
    "_NV",
    "_INTEL",
    "_QCOM",
    "_EXT",
    "_ARM",
    "_IMG",
    "_ALTERA",
    "_KHR",
)


def core_queries(queries):
    """Return the names in `cl.device_info` or `cl.platform_info` with no extension suffix."""
    names = filter(str.isupper, dir(queries))
    return {name for name in names if not name.endswith(EXTENSION_SUFFIXES)}


@pytest.mark.parametrize("name", built_in())
def test_a_profile_answers_each_query_of_its_opencl_version(project, name):
    import pyopencl as cl

    (profile,) = [profile for profile in load_profiles(name) if profile.name == name]
    project.write({"script.py": script("recorder/ask_every_query")})
    project.record("--as", profile.file)
    answers = json.loads((project / "answers.json").read_bytes())

    # Drivers differ in whether they answer PARENT_DEVICE for a device that has no parent.
    optional = NEVER_ASKED | FROM_EXTENSIONS | {"PARENT_DEVICE"}
    if not answers["version"].startswith("OpenCL 3"):
        optional |= SINCE_2_1 | SINCE_3_0
    assert core_queries(cl.device_info) - optional <= set(answers["device"])
    assert core_queries(cl.platform_info) - optional <= set(answers["platform"])
    if "cl_nv_device_attribute_query" in answers["extensions"]:
        nvidia_queries = {query for query in dir(cl.device_info) if query.endswith("_NV")}
        assert nvidia_queries <= set(answers["device"])


def test_the_local_device_stays_available_and_is_not_recorded(project):
    project.write({"script.py": script("recorder/use_gpu_and_cpu")})
    project.record(*AS_NVIDIA)
    (stored,) = recording_files.load_all(project / "rec")
    assert stored.name.startswith("on_gpu-")


def test_all_that_belongs_to_a_context_reports_the_contexts_device(project, pocl):
    project.write({"script.py": script("recorder/ask_for_the_device")})
    project.record("--as", "intel-tgllp")
    (stored,) = recording_files.load_all(project / "rec")
    assert stored.name.startswith("on_gpu-")


@pytest.mark.parametrize("cores", [1, 64])
def test_the_smallest_gpu_looks_faster_than_the_local_cpu(project, pocl, cores):
    project.write({"script.py": script("recorder/choose_the_fastest")})
    output = project.record("--as", "intel-cfl", POCL_MAX_PTHREAD_COUNT=cores)
    assert f"The CPU has {cores} cores." in output
    assert "The fastest is Intel(R) UHD Graphics 630." in output
