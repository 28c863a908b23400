"""Calls one generator in a child process, and writes its programs to a JSON file.

This file's text is run with `python -c`, and imports nothing from setuptools-clkernels.
Its arguments are `module:function`, the file to write, and the limit on the programs.
"""

import importlib
import json
import shlex
import sys
import traceback
from pathlib import Path
from typing import Any


def _text_and_options(item: Any) -> tuple[str, str]:
    """Convert one yielded item to two strings. It may have any form that pyopencl accepts."""
    match item:
        case (str() | bytes() as text, options):
            if isinstance(text, bytes):
                text = text.decode(errors="surrogateescape")
            if isinstance(options, str):
                options = shlex.split(options)
            return text, " ".join(options or ())
    raise SystemExit(f"it must yield (text, options), not {item!r:.80}")


def _imported_files() -> list[str]:
    """Return the absolute path of each module that this process has imported."""
    files = []
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if module else None
        if file and Path(file).is_file():
            files.append(str(Path(file).resolve()))
    return files


def _describe_error(error: Exception) -> str:
    """Return a short traceback, without the frames of this script and of importlib."""
    lines = []
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith("<"):
            lines.append(f"{frame.filename}:{frame.lineno}: in {frame.name}")
    lines.append(f"{type(error).__name__}: {error}")
    return "\n".join(lines)


def _main() -> None:
    function, output_file, limit_text = sys.argv[1:]
    limit = int(limit_text)
    module_name, _, function_name = function.partition(":")
    generator = getattr(importlib.import_module(module_name), function_name)
    programs = []
    for item in generator():
        programs.append(_text_and_options(item))
        if len(programs) > limit:
            raise SystemExit(f"it yields more than the limit of {limit:,} programs")
    output = {"programs": programs, "modules": _imported_files()}
    Path(output_file).write_bytes(json.dumps(output).encode())


if __name__ == "__main__":
    try:
        _main()
    except Exception as error:
        raise SystemExit(_describe_error(error)) from None
