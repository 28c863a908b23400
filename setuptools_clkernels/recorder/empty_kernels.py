"""Prints empty kernels for `substitutes`, or fails if the profile's driver would refuse too."""

from __future__ import annotations

import json
import sys

from ..compilers import Toolbox
from ..compilers.questions.kernels import empty_kernels
from ..project.programs import SourceProgram
from ..runtime.options import Options

if __name__ == "__main__":
    text, options, driver = json.load(sys.stdin)
    program = SourceProgram(("program",), text, Options.of(*options), {}, (), {})
    with Toolbox() as toolbox:
        sys.stdout.buffer.write(empty_kernels(program, driver, toolbox).encode())
