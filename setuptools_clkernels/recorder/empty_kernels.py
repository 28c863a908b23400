"""The process that `substitutes` asks. It fails if the profile's driver would refuse too."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from ..compilers import Toolbox
from ..compilers.questions.kernels import empty_kernels
from ..config import Project, Settings
from ..project.programs import SourceProgram
from ..runtime.options import Options

if __name__ == "__main__":
    text, options, driver = json.load(sys.stdin)
    program = SourceProgram(("program",), text, Options.of(*options), {}, (), {})
    with Toolbox(Project(Path.cwd(), Settings())) as toolbox:
        sys.stdout.buffer.write(empty_kernels(program, driver, toolbox).encode())
