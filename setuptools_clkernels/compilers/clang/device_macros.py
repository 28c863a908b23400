"""Macros that differ between devices are part of what a program means.

This finds those that a program depends on, and turns them into requirements.
"""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from ...project.programs import SourceProgram
from ...runtime.source import directives
from ...runtime.store.entries import Requirements
from ..base import NotTried

_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*")
_DEFINED = re.compile(r"\bdefined[\s(]+\w+")
_FEATURE = re.compile(
    r"cl_(khr|ext|amd|nv|intel|arm|qcom|img|APPLE|pocl)_\w+|__opencl_c_\w+"
    r"|__IMAGE_SUPPORT__|__ENDIAN_LITTLE__|__EMBEDDED_PROFILE__"
)
_DOUBLE_CONSTANT = re.compile(r"DBL_\w+|HUGE_VAL|M_(E|PI|[12]_|PI_|LN|LOG|SQRT)\w*(?<!_F)")
# Differ between two builds of clang, even for one target.
_OF_THE_COMPILER = re.compile(
    r"__clang_\w+__|__VERSION__|__has_\w+|__GNUC\w*__|__(DATE|TIME|TIMESTAMP)__"
    r"|CL_VERSION_(2_\d|3_\d)|CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE"
    r"|__AMDGCN_WAVEFRONT_SIZE\w*|__NV_CL_C_VERSION"
)
_OF_THE_VENDOR = re.compile(r"__\w+|_WIN\d+|FP_FAST_FMA\w*|(POCL|LLVM|CLANG)_\w+|cl_\w+")
# Reserved names on which all OpenCL C compilers agree.
_THE_SAME_EVERYWHERE = re.compile(
    r"__(cplusplus|CUDA\w*|NVCC__|HIP\w*|METAL\w*|OPENCL_CPP_VERSION__|LINE__|VA_ARGS__"
    r"|FAST_RELAXED_MATH__|clkernels_\w+)"
)
# Unlike a fallback of 1, it has something to guard.
_GUARD_WITH_VALUE = re.compile(
    r"#\s*if(?:ndef|\s*!\s*defined)[\s(]+(\w+)[\s)]+#\s*define\s+\1[ \t]+1\s"
    r"(?!\s*#\s*(?:endif|else|elif))"
)
_DEVICE_VERSION, _LANGUAGE_VERSION = "__OPENCL_VERSION__", "__OPENCL_C_VERSION__"
_DEVICE_VERSIONS = (120, 200, 210, 220, 300, 310)
_DEFAULT_LANGUAGES = (120, 200, 300)  # what drivers compile as without -cl-std
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Profile(NamedTuple):
    """The macros that a target compiles with."""

    opencl_version: int
    features: Collection[str]
    knows_vendor: bool  # whether vendors' macros are as the driver has them


class _Usage(NamedTuple):
    code: str
    tested: frozenset[str]  # in a condition, directly or through other macros
    own: frozenset[str]


def tested_features(program: SourceProgram) -> list[str]:
    return sorted(filter(_FEATURE.fullmatch, _usage(_whole_text(program)).tested))


def requirements(program: SourceProgram, profile: Profile) -> Requirements:
    """What a device must agree on. Raises NotTried where no query could tell."""
    usage = _usage(_whole_text(program))
    features = {name: name in profile.features for name in tested_features(program)}
    if any(map(_DOUBLE_CONSTANT.fullmatch, usage.tested)):
        features["cl_khr_fp64"] = "cl_khr_fp64" in profile.features
    if not program.options.standard and (
        any(name.startswith("__opencl_c_") for name in features)
        or len(_agreeing(usage.code, _LANGUAGE_VERSION, 120, _DEFAULT_LANGUAGES)) < 3
    ):
        raise NotTried(
            "the source depends on the OpenCL C version, and drivers differ in their "
            "default; add -cl-std=CL1.2 or -cl-std=CL3.0 to its options"
        )
    if unknown := _unknowable(usage, profile):
        raise NotTried(
            f"the source depends on {', '.join(unknown[:4])}, which only the user's "
            "driver knows; test a define of your own instead, or narrow its targets"
        )
    versions = _agreeing(
        usage.code, _DEVICE_VERSION, profile.opencl_version, _DEVICE_VERSIONS
    )
    return Requirements(
        features=features,
        opencl_versions=versions if _DEVICE_VERSION in usage.code else (),
    )


def _unknowable(usage: _Usage, profile: Profile) -> list[str]:
    names = set(re.findall(r"\b__clang_\w+__\b|\b__NV_CL_C_VERSION\b", usage.code))
    names.update(filter(_OF_THE_COMPILER.fullmatch, usage.tested))
    # A version's name is a plain number wherever it is compared.
    names = {
        name
        for name in names
        if not name.startswith("CL_VERSION_")
        or re.search(rf"(def|defined)[\s(]+{name}", usage.code)
    }
    if not profile.knows_vendor:
        names.update(
            name
            for name in filter(_OF_THE_VENDOR.fullmatch, usage.tested - usage.own)
            if not (_FEATURE.fullmatch(name) or _THE_SAME_EVERYWHERE.fullmatch(name))
        )
    return sorted(names - {_DEVICE_VERSION, _LANGUAGE_VERSION})


def _agreeing(code: str, macro: str, value: int, others: Collection[int]) -> list[int]:
    """Those of `others` for which the code reads as it does with `macro` at `value`."""
    if macro not in code:
        return list(others)
    code = re.sub(rf"\b(defined[\s(]+|ifn?def\s+){macro}\b", "", code)
    code = re.sub(r"\bCL_VERSION_(\d)_(\d)\b", r"\g<1>\g<2>0", code)
    tests = re.findall(
        rf"(?:\(|&&|\|\||if\b)\s*{macro}\s*([<>]=?|[=!]=)\s*([1-9]\d*)(?=[ \t]*[)&|\n])",
        code,
    )
    if len(tests) < len(re.findall(rf"\b{macro}\b", code)):
        return [value]  # it is used in some other way
    return [
        other
        for other in others
        if all(
            _COMPARISONS[sign](other, int(bound)) == _COMPARISONS[sign](value, int(bound))
            for sign, bound in tests
        )
    ]


def _whole_text(program: SourceProgram) -> str:
    defines = (f"#define {name} {value}\n" for name, value in program.options.defines)
    return "".join(defines) + program.text + "\n"


@lru_cache(maxsize=32)
def _usage(text: str) -> _Usage:
    bodies: dict[str, set[str]] = defaultdict(set)
    tested: set[str] = set()
    code = directives.without_comments(text)
    own = set(_GUARD_WITH_VALUE.findall(code))
    pending: list[str] = []  # macros whose values count too
    for directive in directives.live(directives.scan(text)):
        names = _IDENTIFIER.findall(directive.rest)
        if directive.name == "define" and names:
            bodies[names[0]].update(names[1:])
            # A value that follows a test is a fallback for the driver's. A guard has none.
            if names[0] not in tested or directive.rest == names[0]:
                own.add(names[0])
        elif directive.name in (*directives.OPENS, *directives.BRANCHES):
            tested.update(names)
            if directive.name in ("if", "elif"):
                pending += _IDENTIFIER.findall(_DEFINED.sub("", directive.rest))
    while pending:
        indirect = bodies.pop(pending.pop(), set())
        tested |= indirect
        pending += indirect
    own = {name for name in own if not name.startswith("FP_FAST_")}
    return _Usage(code, frozenset(tested), frozenset(own))
