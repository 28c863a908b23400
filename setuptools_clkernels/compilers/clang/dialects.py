"""Describes the macros that a target compiles with, and which may differ on a device."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from ...runtime.options import Options
from ..errors import NotTried
from .macro_tables import DEFAULT, OPERATOR, Macros, MacroTable, known_names
from .meaning import DriverChoices

FEATURE = re.compile(
    r"cl_(khr|ext|amd|nv|intel|arm|qcom|img|APPLE|pocl)_\w+|__opencl_c_\w+"
    r"|__IMAGE_SUPPORT__|__ENDIAN_LITTLE__|__EMBEDDED_PROFILE__"
)
# What a compiler that we have not seen may define.
RESERVED = r"_[_A-Z]\w*|FP_FAST_FMA\w*|(POCL|LLVM|CLANG)_\w+|cl(es)?_\w+"
# Reserved names on which all OpenCL C compilers agree.
THE_SAME_EVERYWHERE = re.compile(
    r"__(cplusplus|CUDA\w*|NVCC__|HIP\w*|METAL\w*|OPENCL_CPP_VERSION__|LINE__|FILE__"
    r"|COUNTER__|VA_\w+__|FAST_RELAXED_MATH__|kernel_exec|has_include|clkernels_\w+)"
)
DEVICE_VERSION, LANGUAGE_VERSION = "__OPENCL_VERSION__", "__OPENCL_C_VERSION__"
DEVICE_VERSIONS = (100, 110, 120, 200, 210, 220, 300, 310)

COME_WITH = {
    "cl_khr_fp16": re.compile(r"HALF_\w+|M_\w+_H|as_half\d*"),
    "cl_khr_fp64": re.compile(r"as_double\d*"),
}
_OF_THE_BUILD = re.compile(r"__(DATE|TIME|TIMESTAMP|BASE_FILE|FILE_NAME|VERSION)__")
# Each with a part of the options that change it.
_SET_BY_OPTIONS = {
    **dict.fromkeys(("__FAST_MATH__", "__FINITE_MATH_ONLY__"), "math"),
    **dict.fromkeys(("__OPTIMIZE__", "__NO_INLINE__"), "-opt-"),
}
_OF_THE_RELEASE = re.compile(r"__clang_\w+__|__dpcpp_\w+")
_RANGES = {LANGUAGE_VERSION: (120, 200, 300), "__clang_major__": range(7, 41)}
# A condition that reads this value fails, and so shows that it does.
ANY_VALUE = " (1/0)"
# Every tested driver's clang has these. Dividing by any other name fails.
_ALWAYS_THERE = {
    "__has_builtin": "__builtin_expect __builtin_unreachable __builtin_assume "
    "__builtin_clz __builtin_ctz __builtin_popcount __builtin_bswap32 __builtin_bswap64 "
    "__builtin_shufflevector __builtin_convertvector __builtin_constant_p",
    "__has_attribute": "always_inline noinline overloadable aligned packed unused const "
    "pure ext_vector_type reqd_work_group_size opencl_unroll_hint",
}
_OF_ONE_VENDOR = re.compile(r"__(?:builtin_)?(amdgcn|nvvm)_\w+")


def standard_in(options: Options) -> str | None:
    """Return the language version that `options` ask for, such as `CL1.2`."""
    asked = (flag for flag in options.flags if flag.startswith("-cl-std="))
    return next(asked, "").removeprefix("-cl-std=") or None


class Check(IntEnum):
    """What it takes to be sure of a macro on the user's device, from least to most."""

    FEATURE = 0  # asking the device whether it has a feature
    VERSION = 1  # asking the device for its version
    RELEASE = 2  # serving only the drivers that were tested
    UNKNOWABLE = 3


class VaryingMacro(NamedTuple):
    check: Check
    # What else it may be: the text after the name in a #define, or None for undefined.
    others: Sequence[str | None]
    feature: str = ""


@dataclass(frozen=True)
class Dialect:
    """How the drivers that a target serves read OpenCL C."""

    name: str
    arguments: Sequence[str]  # clang's, for the target
    tables: Sequence[MacroTable]  # of those drivers
    releases: Sequence[str]  # the same, as `Requirements.drivers` names them
    default_standard: str = "CL1.2"
    # What is compiled with, for a standard. By default, what the first table has.
    macros: Callable[[str], Macros] | None = None
    differs_by_release: str = (
        ""  # a pattern for names that other releases may define otherwise
    )
    hidden_features: Collection[str] = ()  # what works although no macro says so
    header: str = ""  # in `library/`, with declarations of its own
    flags: str = ""  # a pattern for options of its own
    own_builtins: str = ""  # the word in the names of clang's built-ins for its GPUs
    refused_flags: Collection[str] = ()
    # Errors of our clang that the drivers' older compilers only warn of, by their -W names.
    tolerated_errors: Collection[str] = ("incompatible-pointer-types",)
    refused_warnings: Collection[str] = ()  # and warnings that a driver treats as errors
    choices: DriverChoices = DriverChoices()  # noqa: RUF009  (a tuple)

    @cached_property
    def varying_macros(self) -> dict[tuple[str, ...], dict[str, VaryingMacro | None]]:
        """Keep what is known so far, by flags and name, for all programs to share."""
        return {}


class Environment:
    """A dialect under one program's options."""

    def __init__(self, dialect: Dialect, options: Options) -> None:
        self.dialect, self.options = dialect, options
        self.standard = standard_in(options) or DEFAULT
        self.tables = [t for t in dialect.tables if self.standard in t.standards]
        if not self.tables:
            raise NotTried(f"the driver refuses -cl-std={self.standard}")
        self._known = dialect.varying_macros.setdefault(tuple(options.flags), {})

    @cached_property
    def macros(self) -> Macros:
        """Give the macros that the program is compiled with."""
        for_standard = self.dialect.macros or self.tables[0].standards.__getitem__
        is_relaxed = "-cl-fast-relaxed-math" in self.options.flags
        return {
            **for_standard(self.standard),
            **({"__FAST_RELAXED_MATH__": 1} if is_relaxed else {}),
        }

    @property
    def features(self) -> set[str]:
        return {*filter(FEATURE.fullmatch, self.macros), *self.dialect.hidden_features}

    def definitions(self) -> str:
        """Write the program's `-D` options as lines, so that no header of ours sees them."""
        lines = []
        plain = self.options.define_arguments()
        for macro, value in self.options.defines:
            name = macro.partition("(")[0]
            is_the_drivers = any(name in t.standards[self.standard] for t in self.tables)
            if not is_the_drivers:
                lines.append(f"#undef {name}\n#define {macro} {value}\n")
            elif re.fullmatch(RESERVED, name) and str(self.macros.get(name)) != value:
                raise NotTried(f"drivers differ on whether -D overrides their own {name}")
            elif not self.tables[0].options_win:
                lines.append(f"#ifndef {name}\n#define {macro} {value}\n#endif\n")
            elif f"-D{macro}={value}" in plain:
                lines.append(f"#undef {name}\n#define {macro} {value}\n")
            else:
                raise NotTried(f"it is open whether {name} overrides the driver's own")
        return "".join(lines)

    def probe_head(self, words: Iterable[str]) -> str:
        """Define what `__has_builtin` and its like divide 1 by, where their answer is sure."""
        divisors = {
            f"{o}_{name}": 1 for o, names in _ALWAYS_THERE.items() for name in names.split()
        }
        for builtin in filter(None, map(_OF_ONE_VENDOR.fullmatch, sorted(words))):
            if builtin[1] != self.dialect.own_builtins:
                divisors[f"__has_builtin_{builtin[0]}"] = 2  # 1 / 2 is false
        return "".join(f"#define __clkernels{name} {n}\n" for name, n in divisors.items())

    def varying(self, name: str) -> VaryingMacro | None:
        """Say how a macro may differ on a device, or return None if it is the same on all."""
        if name not in self._known:
            is_sure = THE_SAME_EVERYWHERE.fullmatch(name)
            self._known[name] = None if is_sure else self._find_varying(name)
        return self._known[name]

    def _find_varying(self, name: str) -> VaryingMacro | None:
        compiled_with = self.macros.get(name)
        seen = {table.standards[self.standard].get(name) for table in self.tables}
        if feature := self._feature_behind(name):
            return VaryingMacro(
                Check.FEATURE, (None, " 1" if feature == name else ANY_VALUE), feature
            )
        if self._follows_the_device(name):
            return VaryingMacro(
                Check.VERSION, [f" {version}" for version in DEVICE_VERSIONS]
            )
        if name in (DEVICE_VERSION, LANGUAGE_VERSION) and standard_in(self.options):
            return None
        values: list[str | None] = [f" {n}" for n in _RANGES.get(name, ())] or [ANY_VALUE]
        if OPERATOR.fullmatch(name) and name.startswith("__") and seen != {None}:
            asked = f"(x) (1/__clkernels{name}_##x)" if name in _ALWAYS_THERE else None
            values = [asked or f"(...){ANY_VALUE}"]
            return VaryingMacro(
                Check.UNKNOWABLE, [*values, None] if None in seen else values
            )
        may_differ = re.fullmatch(
            self.dialect.differs_by_release, name
        ) or FEATURE.fullmatch(name)
        if None in {compiled_with, *seen} or (may_differ and name not in _RANGES):
            values.append(None)
        if seen != {compiled_with} or self._varies_by_build(name):
            return VaryingMacro(Check.UNKNOWABLE, values)
        if _OF_THE_RELEASE.fullmatch(name) and compiled_with is not None:
            return VaryingMacro(
                Check.RELEASE if isinstance(compiled_with, int) else Check.UNKNOWABLE,
                values,
            )
        return VaryingMacro(Check.RELEASE, values) if may_differ else None

    def _feature_behind(self, name: str) -> str | None:
        """Name the feature that a device lists exactly when it defines `name`."""
        governing = (f for f, pattern in COME_WITH.items() if pattern.fullmatch(name))
        feature = name if FEATURE.fullmatch(name) else next(governing, None)
        if feature is None or (name in self.macros) != (feature in self.macros):
            return None
        agrees = all(
            (name in table.standards[self.standard]) == (feature in table.features)
            for table in self.tables
        )
        return feature if agrees else None

    def _follows_the_device(self, name: str) -> bool:
        """Tell whether a macro has the device's version of OpenCL.

        NVIDIA's versions are those of -cl-std if given, and else the device's.
        """
        versions = {
            macros.get(DEVICE_VERSION) for macros in self.tables[0].standards.values()
        }
        if len(versions) == 1:
            return name == DEVICE_VERSION
        names = (DEVICE_VERSION, LANGUAGE_VERSION, "__NV_CL_C_VERSION")
        return name in names and not standard_in(self.options)

    def _varies_by_build(self, name: str) -> bool:
        cause = _SET_BY_OPTIONS.get(name)
        is_of_options = cause is not None and any(
            cause in flag for flag in self.options.flags
        )
        return is_of_options or (
            name in self.macros and bool(_OF_THE_BUILD.fullmatch(name))
        )

    def corrections(self, clangs: Collection[str], mentioned: Collection[str]) -> str:
        """Write directives that turn the macros of clang and our headers into the driver's.

        clang goes by its `__opencl_` macros to declare built-ins, and a driver may have a
        built-in and not its macro. So one stays, unless it is `mentioned` by the program.
        """
        lines = []
        for name in sorted({*clangs, *known_names(), *self.macros}):
            value = self.macros.get(name)
            if value is None:
                if name in mentioned or not name.startswith("__opencl_"):
                    lines.append(f"#undef {name}")
            elif isinstance(value, int):
                lines.append(f"#undef {name}\n#define {name} {value}")
            else:
                # It stands for itself where we lack its text: enough for #ifdef.
                lines.append(f"#ifndef {name}\n#define {name} {name}\n#endif")
        return "\n".join([*lines, ""])
