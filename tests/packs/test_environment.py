"""A pack's name must not clash with anything in the job's environment."""

import os
from pathlib import Path

from benchmarks.support import environment_with


def test_the_name_is_checked_against_the_jobs_own_python_before_the_job_runs(work):
    python = environment_with(work / "venv", [])
    (pth_file,) = work.root.glob("venv/**/outer.pth")
    site_packages = pth_file.parent
    work.write({site_packages / "pyFAI-1.dist-info/METADATA": "Name: pyFAI\nVersion: 1\n"})
    work.write({"jobs/kernels/sort.py": "", "jobs/job.py": "print('RAN')"})
    work.write({"jobs/cl/sort.cl": ""})  # importlib.resources can import such a folder

    clashes = {"pyfai": "would uninstall pyFAI", "kernels": "a module", "cl": "a module"}
    for name, message in clashes.items():
        arguments = "--name", name, "--into", "dist", "--", python, "jobs/job.py"
        output = work.cli("pack", *arguments, status=1)
        assert message in output
        assert "RAN" not in output

    # Without a command, the Python on PATH is checked.
    activated = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    arguments = "--name=pyfai", "--into=dist", "--recording=recorded"
    assert "uninstall pyFAI" in work.cli("pack", *arguments, status=1, PATH=activated)
