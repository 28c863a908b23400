"""Keeps the standard overloads of a built-in visible when a program adds its own.

clang declares a built-in only if it finds no other declaration of that name. Drivers declare
all built-ins in a header, so for them the program's overload is just one more.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

# Runs the front end on a text with extra arguments, and returns the output.
Ask = Callable[[str, Sequence[str]], str]

_PROBE = "__clkernels_probe"
_COMPLETED_NAME = re.compile(r"(?m)^COMPLETION: (\w+) : (?:\[#.*#\])?\1\b")
_VECTOR_ATTRIBUTE = re.compile(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)")
_SCALAR_TYPE = re.compile(r"\b(?:unsigned )?(?:char|short|int|long|half|float|double)\b")
_HALF_PRAGMA = "#pragma OPENCL EXTENSION cl_khr_fp16 :"
_NEVER_HIDDEN = re.compile(rf"printf|as_\w+|{_PROBE}")  # our headers declare these


class _Overload(NamedTuple):
    """One overload of a built-in function."""

    name: str
    type: str  # as clang spells it, such as `float (float, int)`


def hidden_declarations(text: str, ask: Ask) -> str:
    """Return declarations of all overloads of the built-ins whose names `text` declares too."""
    names = [
        name for name in _declared_names(text, ask) if not _NEVER_HIDDEN.fullmatch(name)
    ]
    declarations = ""
    for overload in _builtin_overloads(names, ask):
        if not overload.name.startswith("__"):
            declarations += _declaration(overload)
    if not declarations:
        return ""
    return f"{_HALF_PRAGMA} enable\n{declarations}{_HALF_PRAGMA} disable\n"


def _declared_names(text: str, ask: Ask) -> list[str]:
    """List the names that are declared at file scope by the end of a text."""
    # Code completion in an empty function lists exactly those names.
    empty_line = text.count("\n") + 2
    completion = ["-Xclang", f"-code-completion-at=probe.cl:{empty_line}:1"]
    output = ask(f"{text}void {_PROBE}(void) {{\n\n}}\n", completion)
    return sorted(set(_COMPLETED_NAME.findall(output)))


def _builtin_overloads(names: Sequence[str], ask: Ask) -> list[_Overload]:
    """List the overloads of those of `names` that are built-in functions."""
    # The syntax tree of a call refers to each overload that clang considered.
    calls = "".join(f"{name}();\n" for name in names)
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", f"-ast-dump-filter={_PROBE}"]
    tree = json.loads(ask(f"void {_PROBE}(void) {{\n{calls}}}\n", dump))
    return list(dict.fromkeys(_functions_in(tree["inner"])))


def _functions_in(node: Any) -> Iterator[_Overload]:
    """Yield each function that a part of clang's JSON syntax tree refers to."""
    if isinstance(node, dict):
        if node.get("kind") == "FunctionDecl":
            yield _Overload(node["name"], node["type"]["qualType"])
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _functions_in(child)


def _declaration(overload: _Overload) -> str:
    """Return the OpenCL C declaration of one overload."""
    # clang spells a vector's width as an attribute at the very end of a type, even of a
    # pointer or a function. Shorten that to `@4`, so that it has no parentheses.
    spelled = overload.type.replace("__size_t", "size_t")
    spelled = _VECTOR_ATTRIBUTE.sub(r"@\1", spelled)
    result, _, rest = spelled.partition("(")
    parameters, _, result_width = rest.rpartition(")")
    result = _opencl_type(result + result_width)
    parameters = ", ".join(map(_opencl_type, parameters.split(", ")))
    return f"__attribute__((overloadable)) {result} {overload.name}({parameters});\n"


def _opencl_type(spelled: str) -> str:
    """Turn a type such as `unsigned int *@4` into its usual spelling, `uint4 *`."""
    plain, _, width = spelled.partition("@")

    def usual_name(scalar: re.Match[str]) -> str:
        return scalar[0].replace("unsigned ", "u") + width

    return _SCALAR_TYPE.sub(usual_name, plain, count=1)
