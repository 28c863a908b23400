"""Helpers that write small wheels, and add code to them."""

import sys
import zipfile

from wheel.wheelfile import WheelFile

from tests.support import Workspace, script

JOB = sys.executable, "-c", "import pkg; pkg.build(3)"
USE = "import pkg; answer(outcome(pkg.build({}).fill))"
PACKAGE = {"pkg/__init__.py": script("adding/package")}


def write_wheel(work, tag="py3-none-any", files=PACKAGE, name="pkg"):
    """Write a wheel into dist, and its files beside that, where the job can import them."""
    file = work / f"dist/{name}-1-{tag}.whl"
    file.parent.mkdir(exist_ok=True)
    dist_info = f"{name.lower()}-1.dist-info"
    work.write(files)
    with WheelFile(file, "w") as wheel:
        wheel.record_path = f"{dist_info}/RECORD"
        for path, text in files.items():
            entry = zipfile.ZipInfo(path, (2020, 2, 3, 4, 5, 6))
            entry.external_attr = (0o100755 if path.endswith(".sh") else 0o100644) << 16
            wheel.writestr(entry, text)
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n\nAbout it.\n"
        wheel.writestr(f"{dist_info}/METADATA", metadata)
        tags = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
        wheel.writestr(f"{dist_info}/WHEEL", tags)
    return file


def add(work, *arguments, into="out", **options):
    """Run `clkernels add`, and return what it printed."""
    return work.cli("add", "--into", into, *arguments, **options)


def contents_of(wheel):
    """The mode, date and bytes of each file. Reading them checks the wheel's RECORD."""
    with WheelFile(wheel) as archive:
        return {
            entry.filename: (entry.external_attr, entry.date_time, archive.read(entry))
            for entry in archive.infolist()
        }


def installed(work, wheel):
    """A folder outside the project, into which pip has installed the wheel."""
    site = Workspace(work.root.parent / "site")
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index"
    site.run(*pip, "--upgrade", "--no-compile", "--target", ".", wheel)
    return site
