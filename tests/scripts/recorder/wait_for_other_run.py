"""Waits until a second process in the same folder has reached this point."""

import os
import time
from pathlib import Path

Path(f"{os.getpid()}.here").touch()
while len(list(Path().glob("*.here"))) < 2:
    time.sleep(0.01)
