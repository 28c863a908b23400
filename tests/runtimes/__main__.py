"""Sets up the runtimes under .env/. With arguments, also runs a command under one.

    python -m tests.runtimes [amd:gfx1100 | intel:bmg-g21 | legacy-intel:skl | rusticl  COMMAND...]

It needs Debian on x86-64, gcc, and root or user namespaces.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import debian
from .launch import FOLDER, LEGACY_TOOLS, RUNTIMES, is_ready, prefix

PACKAGES = {
    "sid": [
        ["rocm-opencl-icd", "libhsa-runtime-dev", "rocm-device-libs-21"],
        ["intel-opencl-icd", "intel-ocloc"],
        ["intel-opencl-icd-legacy", "intel-ocloc-legacy"],
    ],
    "trixie": [["mesa-opencl-icd"], ["rocm-opencl-icd", "libclang-common-17-dev"]],
}


def set_up():
    for suite, groups in PACKAGES.items():
        print(f"Fetching the runtimes of Debian {suite}", flush=True)
        debian.unpack(suite, groups, FOLDER / suite)
        shutil.rmtree(FOLDER / f"{suite}.apt")
    ocloc = FOLDER / "sid/usr/bin/ocloc"  # Debian makes this link on installing
    if not ocloc.is_symlink():
        ocloc.symlink_to(max(ocloc.parent.glob("ocloc-*")).name)
    LEGACY_TOOLS.mkdir(exist_ok=True)
    (LEGACY_TOOLS / "ocloc").unlink(missing_ok=True)
    (LEGACY_TOOLS / "ocloc").symlink_to(min(ocloc.parent.glob("ocloc-*")))
    for name, (_, library) in RUNTIMES.items():
        (FOLDER / "vendors" / name).mkdir(parents=True, exist_ok=True)
        (FOLDER / "vendors" / name / "driver.icd").write_text(f"{library}\n")
    sources = sorted(Path(__file__).with_name("hsa_stand_in").glob("*.c"))
    command = ["gcc", "-O1", "-shared", "-fPIC", "-idirafter", FOLDER / "sid/usr/include"]
    subprocess.run([*command, *sources, "-o", FOLDER / "hsa_stand_in.so"], check=True)
    (FOLDER / "ready").touch()


if not is_ready():
    set_up()
if sys.argv[1:]:
    command = [*prefix(*sys.argv[1].split(":", 1)), *sys.argv[2:]]
    os.execvp(command[0], command)
