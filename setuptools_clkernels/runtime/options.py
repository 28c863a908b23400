"""Parses OpenCL build options, so that equivalent spellings are equal."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import json
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from .errors import SourceError

DefineValue = str | bool | int | float

# This option asks for information that OpenCL promises only for source builds.
SOURCE_ONLY_FLAG = "-cl-kernel-arg-info"


class Options(NamedTuple):
    """A build's defines and flags, each sorted. Include folders are not part of it."""

    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, defines: Iterable[tuple[str, str]] = (), flags: Iterable[str] = ()
    ) -> "Options":
        """Make sorted options. If a name is set twice, the later value wins, as in a driver."""
        macros = {name.partition("(")[0]: (name, value) for name, value in defines}
        switches = {flag.partition("=")[0]: flag for flag in flags}
        return cls(tuple(sorted(macros.values())), tuple(sorted(switches.values())))

    def overridden_by(self, other: "Options") -> "Options":
        return Options.of(self.defines + other.defines, self.flags + other.flags)

    @property
    def signature(self) -> str:
        """The options as compact JSON."""
        return json.dumps(self, separators=(",", ":"))

    def arguments(self) -> list[str]:
        """Return the arguments for a compiler. They are complete together with `prelude`."""
        return [*self.define_arguments(), *self.flags]

    def define_arguments(self) -> list[str]:
        """Return a `-D` for each define that is simple enough for every driver's parser."""
        return [f"-D{n}={value}" for n, value in self.defines if _is_plain(n, value)]

    def prelude(self) -> str:
        """Return `#define` lines for the other defines, to put before the text."""
        # As with -D, a macro of the driver's headers or of later options wins.
        return "".join(
            f"#ifndef {name.partition('(')[0]}\n#define {name} {value}\n#endif\n"
            for name, value in self.defines
            if not _is_plain(name, value)
        )


def from_defines(defines: Mapping[str, DefineValue]) -> Options:
    """Check and normalise the defines of a Python caller. Raises SourceError."""
    return Options.of(_define(name, value) for name, value in defines.items())


def parse(text: str) -> tuple[Options, list[str]]:
    """Split the option string that a driver gets into options and include folders."""
    defines = []
    flags = []
    folders = []
    words = iter(re.findall(r'(?:"[^"]*"|\S)+', text))
    for word in words:
        if word.startswith("-I"):
            folders.append((word[2:] or next(words, "")).strip('"'))
        elif word.startswith("-D"):
            setting = word[2:] or next(words, "")
            if any(character in setting for character in "\"'\\"):
                raise SourceError(f"drivers differ on the quoting in -D{setting}")
            name, equals, value = setting.partition("=")
            defines.append(_define(name, value if equals else "1"))
        elif re.fullmatch(r"(?a)-w|-Werror|-g|-cl-[\w.=-]+", word):
            flags.append(word)
        else:
            raise SourceError(f"{word!r} is not an OpenCL build option")
    if len({flag for flag in flags if flag.startswith("-cl-std=")}) > 1:
        raise SourceError("drivers differ on which of two -cl-std options counts")
    return Options.of(defines, flags), folders


def _define(name: str, value: Any) -> tuple[str, str]:
    if not re.fullmatch(r"(?a)[A-Za-z_]\w*(\([\w, .]*\))?", name):
        raise SourceError(f"{name!r} is not a valid macro name")
    if not isinstance(value, str | numbers.Real) and not _is_bool(value):
        raise SourceError(f"the value of {name} must be text or a number, not {value!r}")
    text = str(int(value) if _is_bool(value) else value).strip(" \t")
    if set(text) & set("\r\n\0") or text.rstrip().endswith(("\\", "??/")):
        raise SourceError(
            f"the value of {name} must be one line that does not end in a backslash"
        )
    return name, text


def _is_plain(name: str, value: str) -> bool:
    return "(" not in name and bool(re.fullmatch(r"(?a)[\w.+-]+", value))


def _is_bool(value: object) -> bool:
    # NumPy's bool counts too. Spelled `True`, it would be an undefined macro, and so false.
    return isinstance(value, bool) or getattr(value, "dtype", None) == "bool"
