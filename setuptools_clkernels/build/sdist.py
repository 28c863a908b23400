"""Says what would keep others from building an sdist."""

from __future__ import annotations

import re

from ..messages import warn
from ..project.inputs import Inputs, is_outside
from ..pyproject import read_build_requirements


def check_sdist(inputs: Inputs) -> None:
    """Warn of each problem. Under `strict`, raise BuildError for them instead."""
    problems = [
        f"build-system.requires has {requirement!r}, which only this machine has; "
        "give a public URL there before you publish the sdist"
        for requirement in read_build_requirements(inputs.project.root)
        if re.search(r"(?i)^[^;@]*@\s*((\w+\+)?file:|[./\\]|[a-z]:[/\\])", requirement)
    ]
    problems += (
        f"{path} is outside the project, so the sdist lacks it; move it inside"
        for path in inputs.files
        if is_outside(path)
    )
    problems += (
        f"{path} goes through a link, and an sdist keeps none; name {real_path} directly"
        for declared in inputs.declared.values()
        for path, real_path in declared.links.items()
        if real_path
    )
    inputs.project.fail_if_strict(problems)
    for problem in problems:
        warn(problem)
