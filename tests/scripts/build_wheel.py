"""Builds a wheel of one package, without the seconds that a build front end takes."""

import sys

import setuptools

name, scratch = sys.argv[1:]
commands = [
    *("egg_info", "--egg-base", scratch),
    *("build", "--build-base", f"{scratch}/b"),
    *("bdist_wheel", "--dist-dir", scratch),
]
setuptools.setup(name=name, version="1", packages=[name], script_args=["-q", *commands])
