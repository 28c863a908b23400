"""Parses OpenCL build options, so that equivalent spellings are equal."""

# Annotations here are not postponed: NamedTuple would compile each, at every start.
import json
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from .errors import SourceError

DefineValue = str | bool | int | float

# OpenCL promises the information that this option asks for to source builds alone.
SOURCE_ONLY_FLAG = "-cl-kernel-arg-info"
PASTE = "##"  # among a program's words, if it can paste them into others
# A driver's own headers may read these names, whatever the program says.
_READ_BY_DRIVERS = (
    r"(_|cl_|CLK?_|POCL_|LLVM_|CLANG_|FP_FAST_|atom).*|.*_t|(un)?signed|const|void|bool"
    r"|(u?(char|short|int|long)|half|float|double)\d*|kernel|global|local|constant"
)
# What a driver's macros can give to `##`: a number, as `__LINE__` does, a literal's suffix,
# a type, or PoCL's name for a built-in.
_PIECES = r"\d.*|[UL]+|(un)?signed|char|short|int|long|_cl_.*"


class Options(NamedTuple):
    """Defines and flags, each sorted. Include folders count through their headers."""

    defines: tuple[tuple[str, str], ...] = ()
    flags: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, defines: Iterable[tuple[str, str]] = (), flags: Iterable[str] = ()
    ) -> "Options":
        """Make sorted options. Of two settings of one name the later wins, as in a driver."""
        macros = {name.partition("(")[0]: (name, value) for name, value in defines}
        switches = {flag.partition("=")[0]: flag for flag in flags}
        return cls(tuple(sorted(macros.values())), tuple(sorted(switches.values())))

    def overridden_by(self, other: "Options") -> "Options":
        return Options.of(self.defines + other.defines, self.flags + other.flags)

    def read_by(self, words: Iterable[str]) -> "Options":
        """Leave out the defines that a program, whose code has these `words`, cannot read."""
        known, unread = set(words), dict(self.defines)
        # The value of a define that is read may name, or paste together, another.
        while read := [name for name in unread if _can_spell(name, known)]:
            for name in read:
                known |= words_in(unread.pop(name))
        return self._replace(defines=tuple(d for d in self.defines if d[0] not in unread))

    @property
    def signature(self) -> str:
        """Give the options as compact JSON."""
        return json.dumps(self, separators=(",", ":"))

    def define_arguments(self) -> list[str]:
        """Give a `-D` for each define that every driver's option parser leaves intact."""
        return [f"-D{n}={value}" for n, value in self.defines if _is_plain(n, value)]

    def prelude(self) -> str:
        """Give `#define` lines for the other defines, which thus stay text."""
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
    defines, flags, folders = [], [], []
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


def words_in(code: str) -> set[str]:
    """Return the names and numbers in `code`, and PASTE if it has that operator."""
    code = code.replace("%:", "#").replace("??=", "#")
    code = re.sub(r"__U?INT\w{1,3}_C\b", r"\g<0>##", code)  # clang's, which paste
    return set(re.findall(r"(?a)\w+|##", code))


def _can_spell(macro: str, words: set[str]) -> bool:
    """Tell whether a program with these words can come to the name of `macro`."""
    name = macro.partition("(")[0]
    if name in words or re.fullmatch(_READ_BY_DRIVERS, name):
        return True
    return PASTE in words and can_be_pasted(name, words)


def can_be_pasted(name: str, words: Collection[str]) -> bool:
    """Tell whether `##` can put a name together from `words`."""
    ends = [0]  # of each start of the name that can be pasted
    for end in range(1, len(name) + 1):
        pieces = (name[start:end] for start in ends)
        if any(piece in words or re.fullmatch(_PIECES, piece) for piece in pieces):
            ends.append(end)
    return ends[-1] == len(name)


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
    # NumPy's too: `True` would be an undefined macro, and so false.
    return isinstance(value, bool) or getattr(value, "dtype", None) == "bool"
