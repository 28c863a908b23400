"""The targets, each behind the `Compiler` interface."""

from collections.abc import Callable

from .amd import Amd
from .base import (
    Compiled,
    CompileError,
    Compiler,
    MissingToolError,
    NoArtifact,
    NotTried,
    ReplacedError,
    ToolError,
    UnsupportedError,
)
from .host import Host
from .intel import Intel
from .nvidia import Nvidia
from .spirv import Spirv
from .toolbox import Toolbox

COMPILERS: dict[str, Callable[[Toolbox], Compiler]] = {
    "spirv": Spirv,
    "nvidia": Nvidia,
    "amd": Amd,
    "intel": Intel,
    "host": Host,
}
OFFLINE = ("spirv", "nvidia", "amd", "intel")

__all__ = [
    "COMPILERS",
    "OFFLINE",
    "CompileError",
    "Compiled",
    "Compiler",
    "MissingToolError",
    "NoArtifact",
    "NotTried",
    "ReplacedError",
    "ToolError",
    "Toolbox",
    "UnsupportedError",
]
