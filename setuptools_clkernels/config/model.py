"""Defines the settings. Validation and the JSON schema derive from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, get_type_hints

from ..runtime.options import DefineValue
from . import targets


class Rule:
    """What a value must be: in words, and as JSON Schema keywords."""

    def __init__(self, expected: str, **keywords: Any) -> None:
        self.expected = expected
        self.keywords = keywords


class Doc(str):
    """A setting's description."""


TargetName = Annotated[str, Rule(targets.described(), pattern=targets.pattern())]
MacroName = Annotated[str, Rule("a macro's name", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Function = Annotated[
    str, Rule("a function such as tools.kernels:programs", pattern=r"^\w+(\.\w+)*:\w+$")
]
PathText = Annotated[str, Rule("a path", minLength=1)]
Positive = Annotated[int, Rule("a whole number from 1", minimum=1)]
LocalSize = Annotated[
    tuple[Positive, ...],
    Rule("an array of one to three sizes, such as [128]", minItems=1, maxItems=3),
]
MatrixValues = Annotated[
    tuple[DefineValue, ...], Rule("an array of at least one value", minItems=1)
]


@dataclass(frozen=True)
class KernelSettings:
    sources: Annotated[
        tuple[PathText, ...],
        Rule("an array of at least one path", minItems=1),
        Doc("Source files, joined by newlines in this order."),
    ]
    include_dirs: Annotated[
        tuple[PathText, ...], Doc("Folders to search for headers.")
    ] = ()
    headers: Annotated[
        tuple[PathText, ...],
        Doc("Patterns of headers to ship, which a define may name at run time."),
    ] = ()
    options: Annotated[tuple[str, ...], Doc("OpenCL build options.")] = ()
    defines: Annotated[Mapping[str, DefineValue], Doc("Macros to define.")] = field(
        default_factory=dict
    )
    matrix: Annotated[
        Mapping[str, MatrixValues],
        Doc("Macros with several values: one program for each combination."),
    ] = field(default_factory=dict)
    local_sizes: Annotated[
        tuple[LocalSize, ...],
        Doc("Launch shapes to prebuild for drivers that compile at first launch."),
    ] = ()
    targets: Annotated[
        tuple[TargetName, ...] | None, Doc("Narrows the project's targets.")
    ] = None
    late_defines: Annotated[
        tuple[MacroName, ...], Doc("Late defines of this kernel, besides the project's.")
    ] = ()


@dataclass(frozen=True)
class Settings:
    package: Annotated[
        str | None,
        Rule("a package's import name", pattern=r"^[^\s./\\-]+(\.[^\s./\\-]+)*$"),
        Doc("The package that receives _clkernels."),
    ] = None
    targets: Annotated[
        tuple[TargetName, ...] | None,
        Doc("What to compile for. Default: each offline target that is installed."),
    ] = None
    strict: Annotated[bool, Doc("Make each warning an error.")] = False
    recordings: Annotated[
        tuple[PathText, ...], Doc("Folders made by `clkernels record`.")
    ] = ()
    captures: Annotated[
        tuple[PathText, ...], Doc("Folders made by `clkernels capture`.")
    ] = ()
    bundles: Annotated[
        tuple[PathText, ...], Doc("Patterns of files made by `clkernels build`.")
    ] = ()
    timeout: Annotated[Positive, Doc("Seconds that one run of a tool may take.")] = 1800
    platform_tag: Annotated[
        Annotated[str, Rule("a platform tag", pattern=r"^\w+$")] | bool | None,
        Doc("Whether a pure wheel gets this platform's tag, or the tag to give it."),
    ] = None
    rocm_device_libs: Annotated[
        PathText | None, Doc("The folder of ROCm's device libraries, for amd.")
    ] = None
    kernels: Annotated[
        Mapping[str, PathText | KernelSettings],
        Doc("Programs by name: a source file, or a table. A name with * stands for many."),
    ] = field(default_factory=dict)
    late_defines: Annotated[
        tuple[MacroName, ...],
        Doc("Macros whose numbers are written into the code when it is loaded."),
    ] = ()
    generators: Annotated[
        tuple[Function, ...], Doc("Functions that yield (text, options) at build time.")
    ] = ()


def keys_of(model: Any) -> dict[str, Any]:
    """Return a model's TOML keys, each with its annotation."""
    hints = get_type_hints(model, include_extras=True)
    return {f.name.replace("_", "-"): hints[f.name] for f in fields(model)}


def required_keys(model: Any) -> list[str]:
    return ["sources"] if model is KernelSettings else []
