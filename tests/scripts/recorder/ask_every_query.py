"""Asks the first device and platform every query, and lists those that have an answer."""

import json
import warnings
from pathlib import Path

import pyopencl as cl


def answered_queries(subject, queries):
    answered = []
    for name in filter(str.isupper, dir(queries)):
        try:
            by_attribute = getattr(subject, name.lower())
            assert by_attribute == subject.get_info(getattr(queries, name))
        except cl.Error:
            continue
        answered.append(name)
    return answered


warnings.simplefilter("ignore")
platform = cl.get_platforms()[0]
device = platform.get_devices()[0]
answers = {
    "version": device.version,
    "extensions": device.extensions,
    "device": answered_queries(device, cl.device_info),
    "platform": answered_queries(platform, cl.platform_info),
}
Path("answers.json").write_text(json.dumps(answers))
cl.Program(cl.Context([device]), "kernel void k() {}").build()
