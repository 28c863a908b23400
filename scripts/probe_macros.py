"""Prints which macros the driver that pyopencl picks defines, as JSON.

    python scripts/probe_macros.py FILE... > setuptools_clkernels/compilers/TARGET/NAME.json

OpenCL cannot list macros, so each identifier in the FILEs is tried. Give it the
driver's libraries and headers, and the tables of the other drivers. No kernel is run.
"""

import json
import re
import sys
import textwrap
from pathlib import Path

import pyopencl as cl

from setuptools_clkernels.compilers.clang.macro_tables import probe_text, read_probe
from setuptools_clkernels.runtime.driver import describe

STANDARDS = ("default", "CL1.1", "CL1.2", "CL2.0", "CL3.0")
OVERRIDDEN = '#if CHAR_BIT == 3\n#pragma message("the option" " won")\n#endif\n'
# Every preprocessor has these, and they change as it reads.
RUNNING = {"__LINE__", "__COUNTER__", "__INCLUDE_LEVEL__", "__FILE__", "_Pragma"}
NAMES_AT_ONCE = 100_000


def build_log(context, text, standard, *options):
    """A failed build is the only kind whose log every driver keeps."""
    if standard != "default":
        options = (*options, f"-cl-std={standard}")
    try:
        cl.Program(context, f"{text}#error the end of the probe\n").build(options)
    except cl.Error as error:
        return str(error)
    raise SystemExit("the driver built a program with #error in it")


def spellings(context, names, standard):
    """Each defined macro with its value, or None if the standard is refused."""
    found = {}
    for start in range(0, len(names), NAMES_AT_ONCE):
        log = build_log(context, probe_text(names[start : start + NAMES_AT_ONCE]), standard)
        if "the end of the probe" not in log:
            return None
        found.update(read_probe(log))
    return found


def probe(context, names):
    device = context.devices[0]
    tables = {}
    for standard in STANDARDS:
        if found := spellings(context, names, standard):
            tables[standard] = found
    shared = {
        name: value
        for name, value in tables["default"].items()
        if all(table.get(name) == value for table in tables.values())
    }
    return {
        "taken on": f"{device.name}, {device.platform.name} {device.driver_version}",
        "features": sorted(describe(device).features),
        "options win": "the option won"
        in build_log(context, OVERRIDDEN, "default", "-DCHAR_BIT=3"),
        "macros": shared,
        "standards": {
            standard: {name: value for name, value in table.items() if name not in shared}
            for standard, table in tables.items()
        },
    }


def identifiers(files):
    words = set()
    for file in files:
        words.update(re.findall(rb"[A-Za-z_]\w{1,79}", Path(file).read_bytes()))
    # `-DNAME` in a list of options, and without the mangled names of C++.
    words |= {word[1:] for word in words if re.match(rb"D[A-Za-z_]", word)}
    return sorted({word.decode() for word in words if not word.startswith(b"_Z")} - RUNNING)


if __name__ == "__main__":
    found = probe(cl.create_some_context(interactive=False), identifiers(sys.argv[1:]))
    # As many entries to a line as fit.
    entries = json.dumps(found, sort_keys=True, separators=(",\t", ":")).replace(" ", "\0")
    print(
        textwrap.fill(
            entries, 100, expand_tabs=False, break_long_words=False, break_on_hyphens=False
        ).replace("\0", " ")
    )
