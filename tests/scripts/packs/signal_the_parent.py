"""Sends SIGUSR1 to the parent, as a batch system does, and waits for it to be forwarded."""

import os
import signal
import sys
import time

signal.signal(signal.SIGUSR1, lambda *_: sys.exit("the job was warned"))
os.kill(os.getppid(), signal.SIGUSR1)
time.sleep(60)
