"""73 real programs of silx and gputools. Their code is fetched, never committed."""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DOWNLOADS = ROOT / "build" / "downloads"


class Entry(NamedTuple):
    name: str
    text: str
    options: list[str]
    kernels: list[str]


def fetch(package: str, version: str) -> Path:
    """The package's wheel, downloaded once."""
    pattern = f"{package}-{version}-*.whl"
    if not any(DOWNLOADS.glob(pattern)):
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DOWNLOADS) as folder:
            pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps"]
            # One wheel for every machine: only its kernel sources are read.
            pip += ["--only-binary=:all:", "--python-version=3.12"]
            pip += ["--platform=manylinux_2_28_x86_64", f"{package}=={version}"]
            subprocess.run([*pip, "-d", folder], check=True)
            wheel = next(Path(folder).glob(pattern))
            wheel.replace(DOWNLOADS / wheel.name)
    return next(DOWNLOADS.glob(pattern))


def read(package: str, version: str, files: list[str]) -> str:
    with zipfile.ZipFile(fetch(package, version)) as wheel:
        return "\n".join(wheel.read(file).decode() for file in files)


def without_includes(text: str) -> str:
    lines = text.split("\n")
    return "\n".join(line for line in lines if not line.startswith("#include "))


def entries() -> list[Entry]:
    programs = []
    for listed in json.loads(Path(__file__).with_name("corpus.json").read_bytes()):
        text = read(listed["package"], listed["version"], listed["files"])
        if listed.get("strip_includes"):
            text = without_includes(text)
        programs.append(Entry(listed["name"], text, listed["options"], listed["kernels"]))
    return programs


def bitonic() -> Entry:
    text = read("silx", "3.1.3", ["silx/resources/opencl/bitonic.cl"])
    return Entry("bitonic", without_includes(text), [], ["bsort_all"])


def write_project(folder: Path, programs: list[Entry], extra: str = "") -> Path:
    """A project that declares each program. `extra` goes into each declaration."""
    folder.mkdir(parents=True, exist_ok=True)
    tables = ["[tool.clkernels]"]
    for entry in programs:
        (folder / f"{entry.name}.cl").write_bytes(entry.text.encode())
        tables.append(
            f"[tool.clkernels.kernels.{entry.name}]\nsources = ['{entry.name}.cl']\n"
            f"options = {json.dumps(entry.options)}\n{extra}"
        )
    (folder / "pyproject.toml").write_text("\n".join(tables))
    return folder
