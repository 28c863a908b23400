"""Takes the folders out of absolute paths in a text's comments and `#line` directives.

A package that writes `#line 1 "/its/folder/model.c"` has a different text wherever it is
installed, and that text tells of the author's machine. So the recorder stores a mark in
place of the folder, and the loader marks the caller's text in the same way.

If `comments` misreads a text, the result is a miss and never a wrong hit. The build has
clang confirm that each stored mark is in a comment or a `#line`, and the patterns here
remove nothing that could end either.
"""

import re

from .comments import code_of, comment_spans

FOLDER_MARK = "<folder>/"

_DRIVE = r"[A-Za-z]:[\\/]"
FOLDER_IN_A_LINE = (
    rf'(?m)^([ \t]*#[ \t]*(?:line[ \t]+)?\d+[ \t]+")(?:{_DRIVE}|[\\/])(?:[^"*\n]*[\\/])?'
)
_WHERE_A_PATH_CAN_START = r"(?:(?<![\w./\\*>])|(?<=file://))"
_TOP_FOLDER = rf"(?:{_DRIVE}[\w .~-]{{1,255}}|(?:\\\\|[\\/])[\w.~-]+)[\\/]"
_LOWER_FOLDERS = r"(?:[^*\n]{0,1000}[\\/](?=\w))?"  # their names may have spaces
_NAME_OF_NO_FILE = r"(?:[\w~-]+(?![\w~-]|\.\w))?"  # a last name with no suffix is a folder
_NO_CONTINUED_LINE = r"(?!(?<=\\)[ \t\f\v]*(?:\n|\Z))"
_FOLDER_IN_A_COMMENT = (
    rf"(?:{_WHERE_A_PATH_CAN_START}{_TOP_FOLDER}{_LOWER_FOLDERS}|{FOLDER_MARK})"
    rf"{_NAME_OF_NO_FILE}{_NO_CONTINUED_LINE}"
)


def without_folders(text: str) -> str:
    """Put the mark in place of the folders of each absolute path in a comment or a `#line`."""
    return re.sub(FOLDER_IN_A_LINE, rf"\1{FOLDER_MARK}", _with_marks_in_comments(text))


def _with_marks_in_comments(text: str) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in comment_spans(text):
        comment = re.sub(_FOLDER_IN_A_COMMENT, FOLDER_MARK, text[start:end])
        pieces += (text[position:start], comment)
        position = end
    marked = "".join(pieces) + text[position:]
    # A continued line can move the start or the end of a comment.
    if marked != text and code_of(marked)[0].split() != code_of(text)[0].split():
        return text
    return marked
