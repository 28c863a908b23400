"""Works out how a project should name this plugin in `build-system.requires`."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
from typing import Any

from packaging.requirements import Requirement

from .. import __version__

PLUGIN_NAME = "setuptools-clkernels"

_LOCAL_URL = re.compile(r"(\w+\+)?file:")  # such as file:///... or git+file:///...
_AT_SIGN = re.compile(r" ?@ ")  # between a requirement's name and its URL


def running_plugin() -> Requirement:
    """Return a requirement that installs the same plugin as the one that is running.

    It has a URL if possible, because a bare name could fetch someone else's package.
    """
    origin = _installation_origin()
    if not origin:
        return Requirement(f"{PLUGIN_NAME}>={__version__}")
    url = origin["url"]
    if repository := origin.get("vcs_info"):
        if os.name == "posix":
            # pip 23 refuses a repository URL that has no host.
            url = url.replace("file:///", "file://localhost/", 1)
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return Requirement(f"{PLUGIN_NAME} @ {url}")


def has_public_url(requirement: Requirement) -> bool:
    """Tell whether a requirement has a URL that also works on other machines."""
    return bool(requirement.url and not _LOCAL_URL.match(requirement.url))


def format_requirement(requirement: Requirement) -> str:
    """Format a requirement as `name @ url`, with single quotes, which TOML need not escape."""
    text = _AT_SIGN.sub(" @ ", str(requirement), count=1)
    return text.replace('"', "'")


def _installation_origin() -> Any:
    """Return the plugin's parsed `direct_url.json`, or None if it came from an index."""
    # An editable install has two metadata folders, and only one of them has this file.
    for distribution in importlib.metadata.distributions(name=PLUGIN_NAME):
        if text := distribution.read_text("direct_url.json"):
            return json.loads(text)
    return None
