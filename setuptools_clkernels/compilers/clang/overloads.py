"""Keeps the standard overloads of a built-in visible when a program adds its own.

clang declares a built-in only when it finds no other declaration of the name. Drivers
declare them all in a header, so there the program's overload merely joins them.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Runs the front end on a text with more arguments, and gives what it prints.
Ask = Callable[[str, Sequence[str]], str]

_PROBE = "__clkernels_probe"
_VECTOR = r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)"
_SCALAR = r"\b(?:unsigned )?(?:char|short|int|long|half|float|double)\b"
_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 :"
_NEVER_HIDDEN = re.compile(rf"printf|as_\w+|{_PROBE}")  # our headers declare them


def hidden_declarations(text: str, ask: Ask) -> str:
    """Declare the standard overloads of each built-in that `text` declares too."""
    # Where it completes code, clang lists all that is declared at file scope.
    end = text.count("\n") + 2
    completion = ["-Xclang", f"-code-completion-at=probe.cl:{end}:1"]
    listed = ask(f"{text}void {_PROBE}(void) {{\n\n}}\n", completion)
    names = set(re.findall(r"^COMPLETION: (\w+) : (?:\[#.*#\])?\1\b", listed, re.MULTILINE))
    calls = "".join(
        f"{name}();\n" for name in sorted(names) if not _NEVER_HIDDEN.fullmatch(name)
    )
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={_PROBE}"]
    tree = ask(f"void {_PROBE}(void) {{\n{calls}}}\n", dump)
    overloads = dict.fromkeys(_functions(json.loads(tree)["inner"]))
    lines = "".join(
        _declaration(*pair) for pair in overloads if not pair[0].startswith("__")
    )
    return lines and f"{_HALF} enable\n{lines}{_HALF} disable\n"


def _functions(node: Any) -> Iterator[tuple[str, str]]:
    """Yield the name and the type of each function that a syntax tree refers to."""
    if isinstance(node, dict):
        if node.get("kind") == "FunctionDecl":
            yield node["name"], node["type"]["qualType"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _functions(child)


def _declaration(name: str, spelled: str) -> str:
    """Write a function's declaration from its type.

    clang spells a vector as an attribute at the end of a type, pointers included.
    """
    spelled = re.sub(_VECTOR, r"@\1", spelled.replace("__size_t", "size_t"))
    result, _, rest = spelled.partition("(")
    parameters, _, width = rest.rpartition(")")
    types = map(_type, [result + width, *parameters.split(", ")])
    return f"__attribute__((overloadable)) {next(types)} {name}({', '.join(types)});\n"


def _type(spelled: str) -> str:
    plain, _, width = spelled.partition("@")
    return re.sub(
        _SCALAR, lambda word: word[0].replace("unsigned ", "u") + width, plain, count=1
    )
