"""Make one wheel that speeds up a command's packages, wherever it is installed."""

from __future__ import annotations

import argparse
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.version import Version

from ..build.store import store_files
from ..config import Settings
from ..config.validation import convert
from ..errors import ClKernelsError, ConfigError
from ..packs.making import compile_recordings
from ..packs.summary import summary
from ..packs.wheel import check_name, write_wheel
from ..recorder.profiles import load_profiles
from ..recorder.session import Session
from .record import add_profiles, announce


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", required=True, help="the name of the pack's package")
    parser.add_argument(
        "--into", type=Path, required=True, metavar="DIR", help="the folder for the wheel"
    )
    add_profiles(parser, "the local device")
    parser.add_argument(
        "--targets",
        metavar="LIST",
        help="default: those of the profiles, or of this machine",
    )
    parser.add_argument(
        "--late-defines", default="", metavar="LIST", help="macros to set at load time"
    )
    parser.add_argument(
        "--recording",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FOLDER",
        help="pack what is recorded there, in place of a command",
    )
    parser.add_argument(
        "--version", type=Version, help="default: one that follows the content"
    )
    parser.add_argument(
        "--timeout",
        type=int,
        default=1800,
        metavar="SECONDS",
        help="for one run of a compiler",
    )
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="after `--`")


def run(arguments: argparse.Namespace) -> int:
    # Find fault with the arguments now, not after a long run.
    check_name(arguments.name)
    settings = _settings(arguments)
    if bool(arguments.command) == bool(arguments.recording):
        raise ClKernelsError("give either a command after `--`, or --recording")
    if arguments.recording and arguments.profiles:
        raise ClKernelsError("--as is for a command; a recording knows its profiles")
    profiles = [] if arguments.profiles is None else load_profiles(arguments.profiles)
    arguments.into.mkdir(parents=True, exist_ok=True)
    if arguments.recording:
        _pack(arguments, arguments.recording, settings)
        return 0
    folder = Path(
        tempfile.mkdtemp(prefix=f"{arguments.name}-recording-", dir=arguments.into)
    )
    try:
        session = Session(folder, for_a_pack=True)
        if profiles:
            announce(profiles)
        session.run(arguments.command, profiles)
        if session.was_interrupted:
            raise KeyboardInterrupt
        if cause := session.failure or next(iter(session.gaps), None):
            raise ClKernelsError(f"{cause}, so there is no pack")
        _pack(arguments, [folder], settings, session.drivers, session.skipped)
    except BaseException:
        if not any(folder.iterdir()):
            folder.rmdir()
        else:
            again = f"--recording {shlex.quote(str(folder))}"
            _say(
                f"what was recorded is kept; to pack it, give {again} in place of the command"
            )
        raise
    shutil.rmtree(folder)
    return 0


def _settings(arguments: argparse.Namespace) -> Settings:
    table = {"timeout": arguments.timeout}
    for key, listed in (
        ("targets", arguments.targets),
        ("late-defines", arguments.late_defines),
    ):
        if listed is not None:
            table[key] = re.findall(r"[^\s,]+", listed)
    problems: list[str] = []
    settings: Settings = convert(table, Settings, "pack", problems)
    if problems:
        raise ConfigError(
            "; ".join(f"--{problem.removeprefix('pack.')}" for problem in problems)
        )
    return settings


def _pack(
    arguments: argparse.Namespace,
    folders: Sequence[Path],
    settings: Settings,
    drivers: Collection[str] = (),
    skipped: Sequence[str] = (),
) -> None:
    if skipped and not any(folders[0].iterdir()):
        raise ClKernelsError("\n  ".join(["no program can be prebuilt:", *skipped]))
    inputs, built = compile_recordings(folders, settings, drivers)
    version = arguments.version and str(arguments.version)
    store = store_files(inputs, built.artifacts, built.left_out)
    wheel = write_wheel(arguments.into, arguments.name, version, store, built)
    print(
        f"Wrote {wheel} ({wheel.stat().st_size / 1e6:.1f} MB). To switch it on, pip install it."
    )
    print(*summary(inputs.programs, built, skipped), sep="\n")


def _say(message: str) -> None:
    print(f"clkernels: {message}", file=sys.stderr)
