"""Save the device that pyopencl picks as a profile, for `--as`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from ..recorder.profiles import FORMAT_VERSION
from ..worker import client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save", type=Path, required=True, metavar="FILE", help="the file to write"
    )


def run(arguments: argparse.Namespace) -> int:
    fields = client.device_profile()
    text = json.dumps({"format": FORMAT_VERSION, **fields}, indent=1)
    arguments.save.write_bytes(f"{text}\n".encode())
    print(f"Saved {fields['taken on']}. PYOPENCL_CTX picks another device.")
    return 0
