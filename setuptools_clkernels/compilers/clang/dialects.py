"""Describes the macros that a target compiles with, and how they may differ on a device."""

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

# Macros that stand for an extension or another feature of the device.
FEATURE = re.compile(
    r"cl_(khr|ext|amd|nv|intel|arm|qcom|img|APPLE|pocl)_\w+|__opencl_c_\w+"
    r"|__IMAGE_SUPPORT__|__ENDIAN_LITTLE__|__EMBEDDED_PROFILE__"
)
# Names that an untested compiler may define.
RESERVED = r"_[_A-Z]\w*|FP_FAST_FMA\w*|(POCL|LLVM|CLANG)_\w+|cl(es)?_\w+"
# Reserved names on which all OpenCL C compilers agree.
THE_SAME_EVERYWHERE = re.compile(
    r"__(cplusplus|CUDA\w*|NVCC__|HIP\w*|METAL\w*|OPENCL_CPP_VERSION__|LINE__|FILE__"
    r"|COUNTER__|VA_\w+__|FAST_RELAXED_MATH__|kernel_exec|has_include|clkernels_\w+)"
)
DEVICE_VERSION = "__OPENCL_VERSION__"
LANGUAGE_VERSION = "__OPENCL_C_VERSION__"
DEVICE_VERSIONS = (100, 110, 120, 200, 210, 220, 300, 310)

# For an extension, the other macros that a driver defines along with it.
MACROS_OF_EXTENSION = {
    "cl_khr_fp16": re.compile(r"HALF_\w+|M_\w+_H|as_half\d*"),
    "cl_khr_fp64": re.compile(r"as_double\d*"),
}
_DIFFERS_BY_BUILD = re.compile(r"__(DATE|TIME|TIMESTAMP|BASE_FILE|FILE_NAME|VERSION)__")
# Each of these macros may be changed by any option that contains the given text.
_SET_BY_OPTIONS = {
    "__FAST_MATH__": "math",
    "__FINITE_MATH_ONLY__": "math",
    "__OPTIMIZE__": "-opt-",
    "__NO_INLINE__": "-opt-",
}
_COMPILER_VERSION = re.compile(r"__clang_\w+__|__dpcpp_\w+")
# The macros for which we can list every plausible value.
_POSSIBLE_VALUES = {LANGUAGE_VERSION: (120, 200, 300), "__clang_major__": range(7, 41)}
# This stands for an unknown value. A condition that uses the value becomes invalid, and so
# we learn that the value matters.
ANY_VALUE = " (1/0)"
# For each operator, the arguments for which it is true in every tested driver's clang.
_ALWAYS_TRUE_FOR = {
    "__has_builtin": "__builtin_expect __builtin_unreachable __builtin_assume "
    "__builtin_clz __builtin_ctz __builtin_popcount __builtin_bswap32 __builtin_bswap64 "
    "__builtin_shufflevector __builtin_convertvector __builtin_constant_p",
    "__has_attribute": "always_inline noinline overloadable aligned packed unused const "
    "pure ext_vector_type reqd_work_group_size opencl_unroll_hint",
}
_VENDOR_BUILTIN = re.compile(r"__(?:builtin_)?(?P<vendor>amdgcn|nvvm)_\w+")


def standard_in(options: Options) -> str | None:
    """Return the value of the `-cl-std` option, such as `CL1.2`, or None if there is none."""
    for flag in options.flags:
        if flag.startswith("-cl-std="):
            return flag.removeprefix("-cl-std=") or None
    return None


class Check(IntEnum):
    """How the loader can make sure of a macro's value on a device, from easiest to hardest."""

    FEATURE = 0  # ask the device whether it has a feature
    VERSION = 1  # ask the device for its OpenCL version
    RELEASE = 2  # accept only the driver releases that were tested
    UNKNOWABLE = 3  # there is no way


class VaryingMacro(NamedTuple):
    """A predefined macro that may differ between devices."""

    check: Check
    # Its possible definitions: the text after the name in a `#define`, or None for undefined.
    others: Sequence[str | None]
    feature: str = ""  # the feature to ask for, with Check.FEATURE


@dataclass(frozen=True)
class Dialect:
    """The variant of OpenCL C that the drivers of one target accept."""

    name: str
    arguments: Sequence[str]  # the arguments that select the target in clang
    tables: Sequence[MacroTable]  # the predefined macros of each tested driver
    releases: Sequence[str]  # those drivers, as `Requirements.drivers` names them
    default_standard: str = "CL1.2"
    # Returns the macros to compile with, for a standard. The default is the first table's.
    macros: Callable[[str], Macros] | None = None
    # A pattern for the macros that untested releases may define differently.
    differs_by_release: str = ""
    hidden_features: Collection[str] = ()  # features that work although they have no macro
    header: str = ""  # a file in `library/` with the dialect's extra declarations
    flags: str = ""  # a pattern for the dialect's extra options
    own_builtins: str = ""  # the vendor's word in the names of clang's built-ins, as `nvvm`
    refused_flags: Collection[str] = ()
    # Errors in our clang that are only warnings in the drivers' older ones, by their -W names.
    tolerated_errors: Collection[str] = ("incompatible-pointer-types",)
    refused_warnings: Collection[str] = ()  # warnings that a driver treats as errors
    # Words from clang's warnings about newer features that this driver lacks, and others have.
    lacks: Collection[str] = ()
    choices: DriverChoices = DriverChoices()  # noqa: RUF009  (a tuple)

    @cached_property
    def varying_macros(self) -> dict[tuple[str, ...], dict[str, VaryingMacro | None]]:
        """The results of `Environment.varying`, by flags and name, shared by all programs."""
        return {}


class Environment:
    """The predefined macros of a dialect, given one program's options.

    Raises NotTried if no tested driver of the dialect accepts the program's `-cl-std`.
    """

    def __init__(self, dialect: Dialect, options: Options) -> None:
        self.dialect = dialect
        self.options = options
        self.standard = standard_in(options) or DEFAULT
        self.tables = [
            table for table in dialect.tables if self.standard in table.standards
        ]
        if not self.tables:
            raise NotTried(f"the driver refuses -cl-std={self.standard}")
        self._varying = dialect.varying_macros.setdefault(tuple(options.flags), {})

    @cached_property
    def macros(self) -> Macros:
        """The predefined macros that the program is compiled with."""
        if self.dialect.macros:
            macros = dict(self.dialect.macros(self.standard))
        else:
            macros = dict(self.tables[0].standards[self.standard])
        if "-cl-fast-relaxed-math" in self.options.flags:
            macros["__FAST_RELAXED_MATH__"] = 1
        return macros

    @property
    def features(self) -> set[str]:
        """The extensions and other features that the program may use."""
        return {*filter(FEATURE.fullmatch, self.macros), *self.dialect.hidden_features}

    @cached_property
    def absent_features(self) -> list[str]:
        """The features that the target's device lacks, and whose macros the options define.

        An example is `-D cl_khr_fp64=0` for a GPU without doubles. Such a macro is the
        program's own, but only on a device that also lacks the feature.
        """
        names = [name for name, _ in self.options.defines if name not in self.macros]
        return [name for name in names if self._feature_behind(name) == name]

    def definitions(self) -> str:
        """Return the program's `-D` options as `#define` lines.

        The lines go after our headers, so that the program's macros cannot change those.
        Raises NotTried if an option sets a driver's macro and we cannot tell which one wins.
        """
        lines = []
        arguments = self.options.define_arguments()
        for macro, value in self.options.defines:
            name = macro.partition("(")[0]
            define = f"#define {macro} {value}\n"
            if self._values_in_drivers(name) == {None} or name in self.absent_features:
                lines.append(f"#undef {name}\n{define}")
            elif re.fullmatch(RESERVED, name) and str(self.macros.get(name)) != value:
                raise NotTried(f"drivers differ on whether -D overrides their own {name}")
            elif not self.tables[0].options_win:
                lines.append(f"#ifndef {name}\n{define}#endif\n")
            elif f"-D{macro}={value}" in arguments:
                lines.append(f"#undef {name}\n{define}")
            else:
                raise NotTried(
                    f"cannot tell whether the define {name} overrides the driver's own macro"
                )
        return "".join(lines)

    def probe_head(self, words: Iterable[str]) -> str:
        """Return the lines that give a probe the known answers of `__has_builtin` and its like.

        In a probe, `__has_builtin(x)` becomes `1/__clkernels__has_builtin_x`. A divisor of 1
        gives true and a divisor of 2 gives false. An undefined divisor counts as 0, which
        makes the condition invalid. `words` are the tokens in the program's directives.
        """
        divisors = {}
        for operator, arguments in _ALWAYS_TRUE_FOR.items():
            for argument in arguments.split():
                divisors[f"{operator}_{argument}"] = 1
        for word in sorted(words):
            builtin = _VENDOR_BUILTIN.fullmatch(word)
            if builtin and builtin["vendor"] != self.dialect.own_builtins:
                divisors[f"__has_builtin_{word}"] = 2
        return "".join(
            f"#define __clkernels{name} {divisor}\n" for name, divisor in divisors.items()
        )

    def varying(self, name: str) -> VaryingMacro | None:
        """Describe how a macro may differ between devices, or return None if it cannot."""
        if name not in self._varying:
            self._varying[name] = self._find_varying(name)
        return self._varying[name]

    def _find_varying(self, name: str) -> VaryingMacro | None:
        if THE_SAME_EVERYWHERE.fullmatch(name):
            return None
        if feature := self._feature_behind(name):
            value = " 1" if feature == name else ANY_VALUE
            return VaryingMacro(Check.FEATURE, (None, value), feature)
        if self._is_device_version(name):
            versions = [f" {version}" for version in DEVICE_VERSIONS]
            return VaryingMacro(Check.VERSION, versions)
        if name in (DEVICE_VERSION, LANGUAGE_VERSION) and standard_in(self.options):
            return None
        is_operator = OPERATOR.fullmatch(name) and name.startswith("__")
        if is_operator and self._values_in_drivers(name) != {None}:
            return self._varying_operator(name)
        return self._varying_by_driver(name)

    def _values_in_drivers(self, name: str) -> set[int | str | None]:
        """Return a macro's value in each tested driver, with None where it is undefined."""
        return {table.standards[self.standard].get(name) for table in self.tables}

    def _varying_operator(self, name: str) -> VaryingMacro:
        """Describe an operator such as `__has_builtin`, whose answers depend on the driver."""
        others: list[str | None]
        if name in _ALWAYS_TRUE_FOR:  # see `probe_head`
            others = [f"(x) (1/__clkernels{name}_##x)"]
        else:
            others = [f"(...){ANY_VALUE}"]
        if None in self._values_in_drivers(name):
            others.append(None)
        return VaryingMacro(Check.UNKNOWABLE, others)

    def _varying_by_driver(self, name: str) -> VaryingMacro | None:
        """Describe a macro that no query of a device reveals. Returns None if it is constant."""
        ours = self.macros.get(name)
        theirs = self._values_in_drivers(name)
        differs_by_release = bool(
            re.fullmatch(self.dialect.differs_by_release, name) or FEATURE.fullmatch(name)
        )
        may_be_undefined = ours is None or None in theirs
        others: list[str | None]
        if name in _POSSIBLE_VALUES:
            others = [f" {value}" for value in _POSSIBLE_VALUES[name]]
        else:
            others = [ANY_VALUE]
            may_be_undefined |= differs_by_release
        if may_be_undefined:
            others.append(None)

        if theirs != {ours} or self._differs_by_build(name):
            return VaryingMacro(Check.UNKNOWABLE, others)
        if _COMPILER_VERSION.fullmatch(name) and ours is not None:
            # The tables have the values of numbers only.
            check = Check.RELEASE if isinstance(ours, int) else Check.UNKNOWABLE
            return VaryingMacro(check, others)
        if differs_by_release:
            return VaryingMacro(Check.RELEASE, others)
        return None

    def _feature_behind(self, name: str) -> str | None:
        """Return the device feature that is present exactly when the macro `name` is defined.

        Returns None if there is none, or if this dialect or a tested driver breaks that rule.
        """
        feature = _related_feature(name)
        if feature is None or (name in self.macros) != (feature in self.macros):
            return None
        for table in self.tables:
            is_defined = name in table.standards[self.standard]
            if is_defined != (feature in table.features):
                return None
        return feature

    def _is_device_version(self, name: str) -> bool:
        """Tell whether a macro's value is the OpenCL version of the device."""
        standards = self.tables[0].standards.values()
        versions = {macros.get(DEVICE_VERSION) for macros in standards}
        if len(versions) == 1:
            return name == DEVICE_VERSION
        # NVIDIA's version macros follow -cl-std. They follow the device only without it.
        names = (DEVICE_VERSION, LANGUAGE_VERSION, "__NV_CL_C_VERSION")
        return name in names and not standard_in(self.options)

    def _differs_by_build(self, name: str) -> bool:
        """Tell whether a macro depends on the program's flags, or on when and where it is built."""
        if name in _SET_BY_OPTIONS:
            return any(_SET_BY_OPTIONS[name] in flag for flag in self.options.flags)
        return name in self.macros and bool(_DIFFERS_BY_BUILD.fullmatch(name))

    def corrections(self, predefined: Collection[str], mentioned: Collection[str]) -> str:
        """Return directives that replace clang's predefined macros with the driver's.

        `predefined` has the macros of clang and of our headers. clang uses its `__opencl_`
        macros to decide which built-ins to declare, and a driver may have a built-in without
        its macro. So such a macro stays defined, unless the program has `mentioned` it.
        """
        lines = []
        for name in sorted({*predefined, *known_names(), *self.macros}):
            value = self.macros.get(name)
            if value is None:
                if name in mentioned or not name.startswith("__opencl_"):
                    lines.append(f"#undef {name}")
            elif isinstance(value, int):
                lines.append(f"#undef {name}\n#define {name} {value}")
            else:
                # We do not know the macro's text. Defining it as itself is enough for #ifdef.
                lines.append(f"#ifndef {name}\n#define {name} {name}\n#endif")
        return "\n".join([*lines, ""])


def _related_feature(name: str) -> str | None:
    """Return the feature that a macro stands for or comes with, if there is one."""
    if FEATURE.fullmatch(name):
        return name
    for feature, companions in MACROS_OF_EXTENSION.items():
        if companions.fullmatch(name):
            return feature
    return None
