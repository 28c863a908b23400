"""73 real programs, on every offline target."""

import ctypes
import io
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import msgpack
import pytest
from elftools.elf.elffile import ELFFile

from benchmarks import corpus, corpus_load, support
from setuptools_clkernels.runtime.store import Index
from tests.support import require, require_compiler


def compiled(work, targets):
    """For each artifact: its corpus entry, its record and its code."""
    require_compiler(targets)
    entries = {entry.name: entry for entry in corpus.entries()}
    corpus.write_project(work.root, list(entries.values()))
    work.build(targets)
    index = work.index()
    found = [
        (entries[record.names[0]], artifact, index.read(artifact.digest))
        for record in index.programs()
        for artifact in record.artifacts
    ]
    assert all(artifact.kernels == entry.kernels for entry, artifact, _ in found)
    return found


def test_spirv_is_valid_and_builds_on_intels_cpu_driver(intel):
    spirv_val = require(shutil.which("spirv-val"), "spirv-val")
    folder = corpus_load.prepare("spirv")
    index = Index(folder / "_clkernels")
    for record in index.programs():
        for artifact in record.artifacts:
            module = index.read(artifact.digest)
            assert module[4:8] == b"\0\0\1\0"  # version 1.0
            subprocess.run(
                [spirv_val, "--target-env", "spv1.0", "-"], input=module, check=True
            )
    results = support.in_fresh_process(corpus_load.load_all, folder, False)
    # LLVM's back end cannot translate this one's printf.
    assert {name for name, result in results.items() if result[-1] == "source"} <= {
        "bitshuffle_lz4"
    }


def test_nvidia_gives_cubins_except_with_printf(work):
    found = compiled(work, "nvidia:sm_90,nvidia:ptx")
    names = {
        kind: {e.name for e, a, _ in found if a.format == kind}
        for kind in ("native", "ptx")
    }
    assert len(names["ptx"]) == 73
    assert names["ptx"] - names["native"] == {"bitshuffle_lz4"}


def test_intel_gives_zebin(work):
    found = compiled(work, "intel:tgllp")
    assert len(found) == 73
    for _, artifact, code in found:
        sections = {section.name for section in ELFFile(io.BytesIO(code)).iter_sections()}
        assert {".ze_info", ".spv"} <= sections  # the second lets the driver recover
        assert artifact.requires.architecture == "12.0.0"


def amd_metadata(elf):
    (note,) = elf.get_section_by_name(".note").iter_notes()
    return msgpack.unpackb(note["n_descdata"])


@pytest.mark.parametrize("processor", ["gfx90a", "gfx11-generic"])
def test_amd_links_with_the_right_kernels_and_arguments(work, intel, processor):
    found = compiled(work, f"amd:{processor}")
    assert len(found) == 73
    described, version = {}, 4 if "generic" in processor else 3  # for code objects 6 and 5
    for entry, _, code in found:
        elf = ELFFile(io.BytesIO(code))
        assert (elf["e_type"], elf["e_ident"]["EI_ABIVERSION"]) == ("ET_DYN", version)
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        assert not [s.name for s in symbols if s.name and s["st_shndx"] == "SHN_UNDEF"]
        metadata = amd_metadata(elf)
        assert metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{processor}"
        described[entry.name] = {
            kernel[".name"]: [
                argument[".name"]
                for argument in kernel[".args"]
                if not argument[".value_kind"].startswith("hidden")
            ]
            for kernel in metadata["amdhsa.kernels"]
        }
        assert sorted(described[entry.name]) == entry.kernels
    assert described == argument_names()


@cache
def argument_names():
    return support.in_fresh_process(ask_a_driver_for_argument_names)


def ask_a_driver_for_argument_names():
    import pyopencl as cl

    context, names = cl.create_some_context(interactive=False), {}
    for entry in corpus.entries():
        program = cl.Program(context, entry.text).build(
            [*entry.options, "-cl-kernel-arg-info"]
        )
        names[entry.name] = {
            k.function_name: [
                k.get_arg_info(n, cl.kernel_arg_info.NAME) for n in range(k.num_args)
            ]
            for k in program.all_kernels()
        }
    return names


def test_amds_own_library_reads_the_code_objects(work):
    """The driver asks comgr for these two things when it builds a binary."""
    prefix = Path(os.environ.get("CLKERNELS_ROCM_DEVICE_LIBS", "/opt/rocm"))
    library = require(next(prefix.glob("lib/libamd_comgr.so*"), None), "rocm-comgr")
    comgr = ctypes.CDLL(str(library))
    executable = 8  # AMD_COMGR_DATA_KIND_EXECUTABLE
    for entry, _, code in compiled(work, "amd:gfx90a"):
        data, root, kernels = (ctypes.c_uint64() for _ in range(3))
        name, size = ctypes.create_string_buffer(100), ctypes.c_size_t(100)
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
        assert (name.value, count.value) == (
            b"amdgcn-amd-amdhsa--gfx90a",
            len(entry.kernels),
        )
