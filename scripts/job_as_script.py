"""Prints a workflow's jobs as a shell script, to run in a container of Debian.

    python scripts/job_as_script.py WORKFLOW REPOSITORY COMMIT

REPOSITORY is the URL from which the container can clone this project. Each job runs once,
as on Linux, in a new folder and a new venv. The job that publishes is left out.
"""

import shlex
import sys
from pathlib import Path

import yaml

# A container cannot start cibuildwheel's own container, so pip builds that wheel here.
START = """
set -ex
sudo() { "$@"; }
cibuildwheel() { CIBUILDWHEEL=1 pip wheel -v --no-deps --wheel-dir "$3" "./$1"; }
export GITHUB_WORKSPACE=/workspace DEBIAN_FRONTEND=noninteractive PATH=/opt/venv/bin:$PATH
"""
NEW_JOB = "cd /; rm -rf /workspace /opt/venv; mkdir /workspace; cd /workspace"


def exports(variables):
    return "".join(
        f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()
    )


def command_of(step, repository, commit):
    if "run" in step:
        return f"(\n{exports(step.get('env', {}))}{step['run']}\n)"
    action = step["uses"].partition("@")[0]
    if action == "actions/checkout":
        return f"git clone -q {shlex.quote(repository)} . && git checkout -q {commit}"
    if action == "actions/setup-python":
        return "/usr/bin/python3 -m venv /opt/venv"
    path = shlex.quote(step["with"]["path"])
    if action == "actions/download-artifact":
        return f"mv /artifact {path}"
    return f"ls -l {path}/*; mv {path} /artifact"


def script_of(text, repository, commit):
    text = text.replace("${{ github.server_url }}/${{ github.repository }}", repository)
    workflow = yaml.safe_load(text.replace("${{ github.sha }}", commit))
    yield START
    yield exports(workflow["env"])
    del workflow["jobs"]["upload"]
    for job in workflow["jobs"].values():
        yield NEW_JOB
        for step in job["steps"]:
            yield command_of(step, repository, commit)


if __name__ == "__main__":
    print(*script_of(Path(sys.argv[1]).read_text("utf-8"), *sys.argv[2:]), sep="\n")
