"""What SIGTERM, SIGINT and SIGHUP ask of a station.

A handler runs between any two steps of the main thread, even those of another handler. So none
takes a lock, as `Event.set` would, or raises: it leaves a note, which the station reads.
"""

import math
import os
import signal
import time
from typing import Self

_STOPS = signal.SIGINT, signal.SIGTERM
_HANG_UP_S = 5
"""A shell passes its terminal's hang-up on at once. A later SIGHUP is someone's reload."""


class ProcessSignals:
    """As a context in the main thread, it takes all three. Afterwards they are ignored."""

    def __init__(self) -> None:
        self.line_runs = False
        """Until it does, there is nothing to finish, and a stop ends the process on the spot."""
        self._stop = self._reload = False
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self._attended_until_s = math.inf if _has_terminal() and not under_nohup else -math.inf

    def __enter__(self) -> Self:
        for number in _STOPS:
            signal.signal(number, self._on_stop)
        signal.signal(signal.SIGHUP, self._on_hang_up)
        return self

    def __exit__(self, *_: object) -> None:
        for number in (*_STOPS, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)

    def should_stop(self) -> bool:
        """Ask this often."""
        if self._attended_until_s == math.inf and not _has_terminal():
            self._attended_until_s = time.monotonic() + _HANG_UP_S
        return self._stop

    def should_reload(self) -> bool:
        """True once for all SIGHUPs since the last time."""
        if asked := self._reload:
            self._reload = False
        return asked

    def _on_stop(self, *_: object) -> None:
        if not self.line_runs:
            os._exit(0)
        self._stop = True

    def _on_hang_up(self, *_: object) -> None:
        if time.monotonic() < self._attended_until_s and not _has_terminal():
            self._on_stop()
        else:
            self._reload = True


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
