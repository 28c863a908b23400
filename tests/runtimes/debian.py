"""Unpacks packages of any Debian suite into a folder. Nothing is installed."""

import subprocess
from pathlib import Path

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def apt(suite, state):
    """An apt-get command that sees only `suite`, and keeps its state in `state`."""
    for folder in ("lists/partial", "cache/archives/partial", "empty"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").write_text("")
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = subprocess.check_output(listing, text=True).split()
    mirror = next(mirror for mirror in mirrors if "security" not in mirror)
    (state / "sources.list").write_text(
        f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n"
    )
    places = {
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "empty",
        "State::lists": "lists",
        "State::status": "status",
        "Cache": "cache",
    }
    command = ["apt-get", "-qq", "-y", "-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root"]
    command += [f"-oDir::{key}={state / name}" for key, name in places.items()]
    subprocess.run([*command, "update"], check=True)
    return command


def unpack(suite, groups, root: Path):
    """Each group of packages with all that it needs. Groups may conflict in apt's eyes."""
    state = root.with_suffix(".apt")
    command = apt(suite, state)
    for group in groups:
        options = "--download-only", "--no-install-recommends"
        subprocess.run([*command, "install", *options, *group], check=True)
    root.mkdir(parents=True, exist_ok=True)
    for package in sorted(state.glob("cache/archives/*.deb")):
        subprocess.run(["dpkg-deb", "-x", package, root], check=True)
