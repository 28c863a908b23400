"""An expanded text as every compiler and driver gets it."""

from __future__ import annotations

from pathlib import Path

from .options import Options

MAIN = "source"  # what `#line` calls the joined sources
# A text that starts so holds each header once, and includes itself to reach them.
SHARED_START = "#ifdef __clkernels_header\n"
OWN_FILE = "__clkernels_own_file"  # the macro by which it does
_COPY = "program.h"


def compilable(text: str, options: Options, folder: Path, *, is_cwd: bool = False) -> str:
    """The text to compile with `options.define_arguments()`.

    It may refer to a file that this writes into `folder`. `is_cwd`: the compiler will
    run there, so the folder's path stays out of the text.
    """
    head = options.prelude()
    if text.startswith(SHARED_START):
        (folder / _COPY).write_bytes(f"{text}\n\n".encode())
        head += f'#define {OWN_FILE} "{_COPY if is_cwd else (folder / _COPY).as_posix()}"\n'
    return f'{head}#line 1 "{MAIN}"\n{text}\n\n'
