"""Waits for SIGTERM or SIGINT, and then takes a second to clean up."""

import signal
import sys
import time
from pathlib import Path


def clean_up(number, frame):
    time.sleep(1)
    Path("cleaned").touch()
    sys.exit(5)


signal.signal(signal.SIGTERM, clean_up)
signal.signal(signal.SIGINT, clean_up)
print("READY", flush=True)
time.sleep(100)
