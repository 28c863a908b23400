"""Holds the macros that artifacts are compiled with against a real driver's."""

import json
import warnings

import pyopencl as cl

from setuptools_clkernels.compilers.clang import macro_tables
from setuptools_clkernels.compilers.clang.dialects import Check, Environment
from setuptools_clkernels.runtime.driver import describe
from setuptools_clkernels.runtime.options import parse


def ask_the_driver(options):
    """For a fresh process: its device, and the macros of a source build there."""
    warnings.simplefilter("ignore")
    context = cl.create_some_context(interactive=False)
    probe = macro_tables.probe_text(sorted(macro_tables.known_names()))
    try:
        cl.Program(context, f"{probe}#error only a failed build surely has a log").build(
            options
        )
    except cl.Error as error:
        return describe(context.devices[0]).to_json(), macro_tables.read_probe(str(error))
    raise AssertionError("the driver built a program with #error in it")


def unnoticed_differences(dialect, options, device, macros):
    """The names that differ there, although an artifact that tests them would be used."""
    assert len(macros) > 300, json.dumps(macros)
    environment = Environment(dialect, parse(options)[0])

    def is_noticed(name):
        macro = environment.varying(name)
        if macro and macro.check == Check.FEATURE:
            return (macro.feature in device["features"]) != (
                macro.feature in environment.macros
            )
        return bool(macro) and macro.check != Check.RELEASE

    names = macro_tables.known_names()
    return sorted(
        n for n in names if macros.get(n) != environment.macros.get(n) and not is_noticed(n)
    )
