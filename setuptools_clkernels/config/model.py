"""Defines the settings as dataclasses. Validation and the JSON schema both use these types."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, get_type_hints

from ..runtime.options import DefineValue
from . import targets


class Rule:
    """A restriction on a setting's value.

    `expected` describes the valid values in error messages. `keywords` states the same
    restriction in JSON Schema.
    """

    def __init__(self, expected: str, **keywords: Any) -> None:
        self.expected = expected
        self.keywords = keywords


class Doc(str):
    """A setting's description in the JSON schema."""


TargetName = Annotated[str, Rule(targets.describe_names(), pattern=targets.name_pattern())]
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
PackageName = Annotated[
    str, Rule("a package's import name", pattern=r"^[^\s./\\-]+(\.[^\s./\\-]+)*$")
]
PlatformTag = Annotated[str, Rule("a platform tag", pattern=r"^\w+$")]


@dataclass(frozen=True)
class KernelSettings:
    """The settings of one kernel in `[tool.clkernels.kernels]`."""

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
        Doc("Patterns of more headers to ship, for an #include of a macro."),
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
        Doc("Work-group sizes to prebuild, for drivers that compile at first launch."),
    ] = ()
    targets: Annotated[
        tuple[TargetName, ...] | None,
        Doc("Build this kernel for only these of the project's targets."),
    ] = None
    late_defines: Annotated[
        tuple[MacroName, ...],
        Doc("Late defines of this kernel, in addition to the project's."),
    ] = ()


@dataclass(frozen=True)
class Settings:
    """The settings in `[tool.clkernels]`."""

    package: Annotated[
        PackageName | None,
        Doc("The package that receives _clkernels."),
    ] = None
    targets: Annotated[
        tuple[TargetName, ...] | None,
        Doc("What to compile for. Default: each offline target that has a compiler."),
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
    timeout: Annotated[
        Positive, Doc("Time limit for one run of a compiler, in seconds.")
    ] = 1800
    platform_tag: Annotated[
        PlatformTag | bool | None,
        Doc("Whether a pure wheel gets this platform's tag, or the tag to give it."),
    ] = None
    rocm_device_libs: Annotated[
        PathText | None, Doc("The folder of ROCm's device libraries, for amd.")
    ] = None
    kernels: Annotated[
        Mapping[str, PathText | KernelSettings],
        Doc("Kernels by name, each a source file or a table. A name with * is a pattern."),
    ] = field(default_factory=dict)
    late_defines: Annotated[
        tuple[MacroName, ...],
        Doc("Macros whose values are written into the code when it is loaded."),
    ] = ()
    generators: Annotated[
        tuple[Function, ...], Doc("Functions that yield (text, options) at build time.")
    ] = ()


def keys_of(model: Any) -> dict[str, Any]:
    """Return the type annotation of each field of a settings class, by its TOML key."""
    hints = get_type_hints(model, include_extras=True)
    return {f.name.replace("_", "-"): hints[f.name] for f in fields(model)}


def required_keys(model: Any) -> list[str]:
    """Return the TOML keys that have no default in a settings class."""
    return ["sources"] if model is KernelSettings else []
