"""OpenCL build options, normalised so that equivalent spellings are equal."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import SourceError

DefineValue = str | bool | int | float

_WORD_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"


class Options(NamedTuple):
    """Defines and flags, each sorted. Include folders count through their headers."""

    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, defines: Iterable[tuple[str, str]] = (), flags: Iterable[str] = ()
    ) -> "Options":
        """Normalise. Of two settings of one name the later wins, as in a driver."""
        macros = {name.partition("(")[0]: (name, value) for name, value in defines}
        switches = {flag.partition("=")[0]: flag for flag in flags}
        return cls(tuple(sorted(macros.values())), tuple(sorted(switches.values())))

    def overridden_by(self, other: "Options") -> "Options":
        return Options.of(self.defines + other.defines, self.flags + other.flags)

    @property
    def signature(self) -> str:
        """The options as compact JSON."""
        import json

        return json.dumps(self, separators=(",", ":"))

    @property
    def standard(self) -> str | None:
        """The language version asked for, such as `CL1.2`."""
        asked = (flag[8:] for flag in self.flags if flag.startswith("-cl-std="))
        return next(asked, None)

    def define_arguments(self) -> list[str]:
        """`-D` for each define that every driver's option parser leaves intact."""
        return [f"-D{n}={value}" for n, value in self.defines if _is_plain(n, value)]

    def prelude(self) -> str:
        """`#define` lines for the other defines, which thus stay text."""
        # As with -D, a macro of the driver's headers or of later options wins.
        return "".join(
            f"#ifndef {name.partition('(')[0]}\n#define {name} {value}\n#endif\n"
            for name, value in self.defines
            if not _is_plain(name, value)
        )


def from_defines(defines: Mapping[str, DefineValue]) -> Options:
    return Options.of(_define(name, value) for name, value in defines.items())


def parse(text: str) -> tuple[Options, list[str]]:
    """Split the option string that a driver gets into options and include folders."""
    defines, flags, folders = [], [], []
    words = iter(re.findall(r'(?:"[^"]*"|\S)+', text) if '"' in text else text.split())
    for word in words:
        if word.startswith("-I"):
            folders.append((word[2:] or next(words, "")).strip('"'))
        elif word.startswith("-D"):
            setting = word[2:] or next(words, "")
            if any(character in setting for character in "\"'\\"):
                raise SourceError(f"drivers differ on the quoting in -D{setting}")
            name, equals, value = setting.partition("=")
            defines.append(_define(name, value if equals else "1"))
        elif word in ("-w", "-Werror", "-g") or (
            word.startswith("-cl-") and _is_made_of(word[4:], ".=-")
        ):
            flags.append(word)
        else:
            raise SourceError(f"{word!r} is not an OpenCL build option")
    if len({flag for flag in flags if flag.startswith("-cl-std=")}) > 1:
        raise SourceError("drivers differ on which of two -cl-std options counts")
    return Options.of(defines, flags), folders


def _define(name: str, value: Any) -> tuple[str, str]:
    if not _is_macro(name):
        raise SourceError(f"{name!r} is not a valid macro name")
    if not isinstance(value, str | numbers.Real) and not _is_bool(value):
        raise SourceError(f"the value of {name} must be text or a number, not {value!r}")
    text = str(int(value) if _is_bool(value) else value).strip(" \t")
    if set(text) & set("\r\n\0") or text.rstrip().endswith(("\\", "??/")):
        raise SourceError(
            f"the value of {name} must be one line that does not end in a backslash"
        )
    return name, text


def _is_made_of(text: str, punctuation: str = "") -> bool:
    # Not a regular expression: compiling one takes a tenth of a first load.
    return bool(text) and not text.strip(_WORD_CHARACTERS + punctuation)


def _is_macro(text: str) -> bool:
    """A name, perhaps with a list of parameters."""
    name, bracket, rest = text.partition("(")
    is_list = rest == ")" or (rest.endswith(")") and _is_made_of(rest[:-1], ", ."))
    return name.isascii() and name.isidentifier() and (is_list or not bracket)


def _is_plain(name: str, value: str) -> bool:
    return _is_made_of(name) and _is_made_of(value, ".+-")


def _is_bool(value: object) -> bool:
    # NumPy's too: `True` would be an undefined macro, and so false.
    return isinstance(value, bool) or getattr(value, "dtype", None) == "bool"
