"""Calls one generator, in a child process. It imports nothing of the plugin."""

import importlib
import json
import shlex
import sys
import traceback
from pathlib import Path
from typing import Any


def _as_pyopencl_takes_it(item: Any) -> tuple[str, str]:
    match item:
        case (str() | bytes() as text, options):
            words = shlex.split(options) if isinstance(options, str) else options or ()
            decoded = (
                text if isinstance(text, str) else text.decode(errors="surrogateescape")
            )
            return decoded, " ".join(words)
    raise SystemExit(f"it must yield (text, options), not {item!r:.80}")


def _main(function: str, answer: str, limit: str) -> None:
    module, _, name = function.partition(":")
    programs = []
    for item in getattr(importlib.import_module(module), name)():
        programs.append(_as_pyopencl_takes_it(item))
        if len(programs) > int(limit):
            raise SystemExit(f"it yields more than the limit of {int(limit):,} programs")
    files = (
        vars(loaded).get("__file__") for loaded in list(sys.modules.values()) if loaded
    )
    modules = [str(Path(file).resolve()) for file in files if file and Path(file).is_file()]
    Path(answer).write_bytes(
        json.dumps({"programs": programs, "modules": modules}).encode()
    )


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            f"{f.filename}:{f.lineno}: in {f.name}" for f in frames if f.filename[0] != "<"
        ]
        raise SystemExit("\n".join([*places, f"{type(error).__name__}: {error}"])) from None
