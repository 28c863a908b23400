"""Starts of a SPIR-V-only wheel: the corpus loaded, with all its kernels created."""

from . import corpus_load

measure = corpus_load.measure


def prepare():
    return corpus_load.prepare("spirv", name="second_start")
