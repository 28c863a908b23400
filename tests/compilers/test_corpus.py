"""Compiles a corpus of 73 real programs for every offline target."""

import ctypes
import io
import os
import shutil
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

import msgpack
import pytest
from elftools.elf.elffile import ELFFile

from benchmarks import corpus, corpus_load, support
from setuptools_clkernels.runtime.store import Index
from tests.support import require, require_compiler

EVERY = 1 if os.environ.get("CLKERNELS_TEST_EXHAUSTIVE") else 3


def sample():
    """Return the corpus entries to test: every third one, or all in an exhaustive run."""
    return corpus.entries()[::EVERY]


def compiled(work, targets):
    """Build the sample, and return the corpus entry, artifact and code of each result."""
    require_compiler(targets)
    entries = {entry.name: entry for entry in sample()}
    corpus.write_project(work.root, list(entries.values()))
    work.build(targets)
    index = work.index()
    found = []
    for program in index.programs():
        entry = entries[program.names[0]]
        for artifact in program.artifacts:
            found.append((entry, artifact, index.read_code(artifact)))
    assert len(found) == len(entries) * len(targets.split(",")) > 20
    assert all(artifact.kernels == entry.kernels for entry, artifact, _ in found)
    return found


def test_spirv_is_valid_and_builds_on_intels_cpu_driver(spirv):
    spirv_val = require(shutil.which("spirv-val"), "spirv-val")
    folder = corpus_load.prepare("spirv", f"one-in-{EVERY}", sample)
    index = Index(folder / "_clkernels")
    modules = []
    for program in index.programs():
        modules += [index.read_code(artifact) for artifact in program.artifacts]
    assert len(modules) >= len(sample()) - 1 > 20
    for module in modules:
        version = f"spv{module[6]}.{module[5]}"
        assert version in ("spv1.0", "spv1.4")  # the latter for `#pragma unroll N`
        subprocess.run([spirv_val, "--target-env", version, "-"], input=module, check=True)
    results = support.in_fresh_process(corpus_load.load_all, folder, False)
    from_source = {name for name, result in results.items() if result[-1] == "source"}
    # LLVM's back end cannot translate the printf in this program.
    assert from_source <= {"bitshuffle_lz4"}


def test_nvidia_gives_a_cubin_and_ptx_for_each(work):
    made = compiled(work, "nvidia:sm_90,nvidia:ptx")
    formats = Counter(artifact.format for _, artifact, _ in made)
    assert formats == {"native": len(sample()), "ptx": len(sample())}


def test_intel_gives_zebin(work):
    found = compiled(work, "intel:tgllp")
    for _, artifact, code in found:
        sections = {section.name for section in ELFFile(io.BytesIO(code)).iter_sections()}
        # The driver compiles the .spv section if it cannot use the native code.
        assert {".ze_info", ".spv"} <= sections
        assert artifact.requires.architecture == "12.0.0"


def amd_metadata(elf):
    (note,) = elf.get_section_by_name(".note").iter_notes()
    return msgpack.unpackb(note["n_descdata"])


def visible_argument_names(kernel):
    """List the arguments in a kernel's metadata, without those that the compiler added."""
    arguments = kernel[".args"]
    return [a[".name"] for a in arguments if not a[".value_kind"].startswith("hidden")]


@pytest.mark.parametrize("processor", ["gfx90a", "gfx11-generic"])
def test_amd_links_with_the_right_kernels_and_arguments(work, intel, processor):
    found = compiled(work, f"amd:{processor}")
    described = {}
    # These ABI versions stand for versions 6 and 5 of the code object format.
    version = 4 if "generic" in processor else 3
    for entry, _, code in found:
        elf = ELFFile(io.BytesIO(code))
        assert (elf["e_type"], elf["e_ident"]["EI_ABIVERSION"]) == ("ET_DYN", version)
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        assert not [s.name for s in symbols if s.name and s["st_shndx"] == "SHN_UNDEF"]
        metadata = amd_metadata(elf)
        assert metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{processor}"
        described[entry.name] = {
            kernel[".name"]: visible_argument_names(kernel)
            for kernel in metadata["amdhsa.kernels"]
        }
        assert sorted(described[entry.name]) == entry.kernels
    assert described == argument_names()


@cache
def argument_names():
    return support.in_fresh_process(ask_a_driver_for_argument_names)


def ask_a_driver_for_argument_names():
    import pyopencl as cl

    context = cl.create_some_context(interactive=False)
    names = {}
    for entry in sample():
        options = [*entry.options, "-cl-kernel-arg-info"]
        program = cl.Program(context, entry.text).build(options)
        names[entry.name] = {}
        for kernel in program.all_kernels():
            names[entry.name][kernel.function_name] = [
                kernel.get_arg_info(position, cl.kernel_arg_info.NAME)
                for position in range(kernel.num_args)
            ]
    return names


def test_amds_own_library_reads_the_code_objects(work):
    """To load a binary, AMD's driver asks comgr for its ISA name and its kernels."""
    prefix = Path(os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS", "/opt/rocm"))
    library = require(next(prefix.glob("lib/libamd_comgr.so*"), None), "rocm-comgr")
    comgr = ctypes.CDLL(str(library))
    executable = 8  # AMD_COMGR_DATA_KIND_EXECUTABLE
    for entry, _, code in compiled(work, "amd:gfx90a"):
        data = ctypes.c_uint64()
        root = ctypes.c_uint64()
        kernels = ctypes.c_uint64()
        name = ctypes.create_string_buffer(100)
        size = ctypes.c_size_t(100)
        count = ctypes.c_size_t()
        statuses = [
            comgr.amd_comgr_create_data(executable, ctypes.byref(data)),
            comgr.amd_comgr_set_data(data, ctypes.c_size_t(len(code)), code),
            comgr.amd_comgr_get_data_isa_name(data, ctypes.byref(size), name),
            comgr.amd_comgr_get_data_metadata(data, ctypes.byref(root)),
            comgr.amd_comgr_metadata_lookup(root, b"amdhsa.kernels", ctypes.byref(kernels)),
            comgr.amd_comgr_get_metadata_list_size(kernels, ctypes.byref(count)),
        ]
        assert not any(statuses)
        assert name.value == b"amdgcn-amd-amdhsa--gfx90a"
        assert count.value == len(entry.kernels)
