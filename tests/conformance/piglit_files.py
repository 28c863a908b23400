"""Reads the OpenCL C programs of piglit, each of which lists its cases in a comment."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.corpus import Entry

_ROOT = Path(os.environ.get("PIGLIT_DIR", "/usr/lib/x86_64-linux-gnu/piglit"))
_FOLDERS = ("tests/cl/program/execute", "generated_tests/cl")
_ARGUMENT = re.compile(
    r"(?P<index>\d+) +(?P<buffer>buffer +)?(?P<type>[a-z]+)(?P<width>\d*)"
    r"(?:\[(?P<length>\d+)\])? +(?P<values>.*?)"
    r"(?: +tolerance +(?P<tolerance>\S+)(?P<ulp> +ulp)?)?"
)
_INTEGERS = {"char": "i1", "short": "i2", "int": "i4", "long": "i8"}
_TYPES = {
    **_INTEGERS,
    **{f"u{name}": code.replace("i", "u") for name, code in _INTEGERS.items()},
    "half": "f2",
    "float": "f4",
    "double": "f8",
}


class Argument(NamedTuple):
    values: np.ndarray  # a row for each vector, padded as in memory
    width: int
    kind: str  # "value", "buffer" or "local"
    tolerance: float
    in_ulp: bool


class Case(NamedTuple):
    settings: dict[str, str]
    inputs: dict[int, Argument]
    outputs: dict[int, Argument]

    def size(self, key):
        words = self.settings.get(key, "").split()
        return tuple(map(int, words[: int(self.settings.get("dimensions", 1))])) or None


def entries():
    found = []
    files = (file for folder in _FOLDERS for file in (_ROOT / folder).rglob("*.cl"))
    for file in sorted(files):
        text = file.read_text("utf-8")
        settings = dict(_sections(text)[0])
        if "device_regex" not in settings:  # those hold one GPU's assembly
            options = settings.get("build_options", "").split()
            found.append(Entry(re.sub(r"\W", "_", file.stem), text, options, []))
    return found


def cases(text):
    """All but those with images, for which tests/gpu has its own, or meant to fail."""
    shared, *sections = _sections(text)
    for lines in sections:
        settings = {"global_size": "1", **dict(shared), **dict(lines)}
        has_image = any(re.match(r"\d+ +image", value) for _, value in lines)
        if not has_image and settings.get("expect_test_fail") != "true":
            inputs, outputs = (
                dict(_argument(value) for key, value in lines if key == wanted)
                for wanted in ("arg_in", "arg_out")
            )
            yield Case(settings, inputs, outputs)


def _sections(text):
    comment = text.partition("/*!")[2].partition("!*/")[0]
    comment = re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", comment))
    return [
        [
            (key, " ".join(value.split()))
            for key, value in re.findall(r"^\s*(\w+) *:(.*)", section, re.MULTILINE)
        ]
        for section in comment.split("[test]")
    ]


def _argument(text):
    found = _ARGUMENT.fullmatch(text)
    dtype = np.dtype(_TYPES[found["type"]])
    width, length = int(found["width"] or 1), int(found["length"] or 1)
    words = [word for word in found["values"].split() if word != "repeat"]
    values = np.zeros((length, width + (width == 3)), dtype)
    if words not in (["NULL"], ["random"]):
        numbers = [_number(word, dtype) for word in words]
        values[:, :width] = np.resize(numbers, (length, width))
    kind = "local" if words == ["NULL"] else "buffer" if found["buffer"] else "value"
    tolerance = float(found["tolerance"] or 0)
    argument = Argument(values, width, kind, tolerance, bool(found["ulp"]))
    return int(found["index"]), argument


def _number(word, dtype):
    is_hex = "x" in word.lower()
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return dtype.type(float.fromhex(word) if is_hex else float(word))
    return np.uint64(int(word, 16 if is_hex else 10) % 2**64).astype(dtype)
