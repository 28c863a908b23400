"""Asks clang for the facts about a program's text that the loader will rely on.

The loader has no compiler. Whatever could turn a miss into a hit is therefore decided here.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..compilers.questions.lexing import Lexed, lex, unread_macros
from ..compilers.toolbox import Toolbox
from ..messages import Remarks
from ..project.programs import SourceProgram
from ..runtime.folders import FOLDER_MARK
from .parallel import in_parallel

_MARK_IN_A_LINE = rf'(?m)^[ \t]*#[ \t]*(?:line[ \t]+)?\d+[ \t]+"{FOLDER_MARK}'


def examine(
    programs: Sequence[SourceProgram], toolbox: Toolbox
) -> tuple[list[SourceProgram], Remarks]:
    """Note each program's unread late defines, and drop those with a misplaced folder mark."""
    # The variants of a matrix share their text.
    texts = list({p.text: None for p in programs if p.late or _has_marked_comment(p)})
    answers = in_parallel(lambda text: lex(text, toolbox), texts, "reading")
    lexed = dict(zip(texts, answers, strict=True))
    kept = []
    warnings = []
    for program in programs:
        tokens = lexed.get(program.text)
        if _has_marked_comment(program) and not _has_marks_only_in_comments(tokens):
            warnings.append(
                f"{program} is left out: a path was taken out of its text, and clang "
                "could not confirm that the path was in a comment"
            )
        elif program.late and tokens:
            names = {name for name, _ in program.late.slots}
            unread = unread_macros(tokens, program.options, names)
            kept.append(replace(program, unread=unread))
        else:
            kept.append(program)
    return kept, Remarks(warnings)


def _has_marked_comment(program: SourceProgram) -> bool:
    return program.has_folder_marks and _has_other_mark(program.text)


def _has_marks_only_in_comments(tokens: Lexed | None) -> bool:
    return tokens is not None and not _has_other_mark(tokens.code)


def _has_other_mark(text: str) -> bool:
    """Tell whether a text has the folder mark anywhere but in a `#line`."""
    return FOLDER_MARK in re.sub(_MARK_IN_A_LINE, "", text)
