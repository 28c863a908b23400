"""Catches signals while a recorded command runs, so that the command can clean up."""

from __future__ import annotations

import contextlib
import signal
import subprocess
import threading
from collections.abc import Iterator

# A terminal sends these to the command as well, so we only have to wait.
_TERMINAL_SIGNALS = ("SIGINT", "SIGQUIT")
# A batch system may send these to our process alone.
_FORWARDED_SIGNALS = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")


class SignalRelay:
    """Remembers that a signal has arrived, and forwards it to the command if needed."""

    def __init__(self) -> None:
        self.child: subprocess.Popen[bytes] | None = None
        self.has_received_signal = False

    def handle(self, number: int, _frame: object) -> None:
        """Handle one signal. This is the function given to `signal.signal`."""
        self.has_received_signal = True
        if self.child and signal.Signals(number).name in _FORWARDED_SIGNALS:
            self.child.send_signal(number)


@contextlib.contextmanager
def relay_signals() -> Iterator[SignalRelay]:
    """Catch the signals that would end our process, so that the command decides when to end."""
    relay = SignalRelay()
    with contextlib.ExitStack() as stack:
        for number in _signals_to_catch():
            previous_handler = signal.signal(number, relay.handle)
            stack.callback(signal.signal, number, previous_handler)
        yield relay


def _signals_to_catch() -> list[int]:
    if threading.current_thread() is not threading.main_thread():
        return []  # only the main thread may set handlers
    numbers = []
    for name in (*_TERMINAL_SIGNALS, *_FORWARDED_SIGNALS):
        number = getattr(signal, name, None)  # Windows lacks most of them
        # An ignored signal stays ignored, so that the command inherits that, as under nohup.
        if number and signal.getsignal(number) != signal.SIG_IGN:
            numbers.append(number)
    return numbers
