"""Prints the first job of a workflow as a shell script, to run in a container of Debian.

    python scripts/job_as_script.py WORKFLOW REPOSITORY COMMIT

REPOSITORY is the URL from which the container can clone this project.
"""

import shlex
import sys
from pathlib import Path

import yaml


def exports(variables):
    return "".join(
        f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()
    )


def script_of(text, repository, commit):
    text = text.replace("${{ github.server_url }}/${{ github.repository }}", repository)
    workflow = yaml.safe_load(text.replace("${{ github.sha }}", commit))
    yield "set -ex; mkdir /workspace; cd /workspace; export GITHUB_PATH=/tmp/path; : >/tmp/path"
    yield exports(workflow.get("env", {}))
    for step in next(iter(workflow["jobs"].values()))["steps"]:
        if "run" in step:
            yield f"(\n{exports(step.get('env', {}))}{step['run']}\n)"
            yield 'PATH="$(tr "\\n" : <"$GITHUB_PATH")$PATH"'
        elif step["uses"].startswith("actions/checkout@"):
            yield f"git clone -q {shlex.quote(repository)} . && git checkout -q {commit}"
        elif step["uses"].startswith("actions/setup-python@"):
            yield "python3 -m venv /opt/venv && PATH=/opt/venv/bin:$PATH"
        else:  # it uploads
            yield f"ls -l {shlex.quote(step['with']['path'])}/*"


if __name__ == "__main__":
    print(*script_of(Path(sys.argv[1]).read_text("utf-8"), *sys.argv[2:]), sep="\n")
