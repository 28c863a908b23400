"""Save a description of pyopencl's default device, to use with `--as` on other machines."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ..recorder.profiles import FORMAT_VERSION
from ..worker import client


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `clkernels profile`."""
    parser.add_argument(
        "--save", type=Path, required=True, metavar="FILE", help="the JSON file to write"
    )


def run(arguments: argparse.Namespace) -> int:
    """Run `clkernels profile`, and return its exit status."""
    fields = client.device_profile()
    text = json.dumps({"format": FORMAT_VERSION, **fields}, indent=1)
    arguments.save.write_bytes(f"{text}\n".encode())
    print(f"Saved {fields['taken on']}. To choose another device, set PYOPENCL_CTX.")
    return 0
