"""The process in which a source runs, so that a vendor's library cannot take the station down."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from camera.ring import Ring
from camera.writer import Order, PanelWriter, Source

STOP_WITHIN_S = 3.0

_log = logging.getLogger(__name__)
_PR_SET_PDEATHSIG = 1
_STATION_SIGNALS = signal.SIGHUP, signal.SIGINT, signal.SIGTERM
"""A terminal or `timeout` sends them to the whole group. The source must wait for its `Stop`."""


class SourceProcess:
    """It is killed when the thread that started it ends, and so with the station."""

    def __init__(self, source: Source, ring: Ring, position: int) -> None:
        """Its first row goes to `position` in the ring. Raises OSError."""
        self.pipe, theirs = Pipe()
        self.pipe.send((source, (ring.rows, ring.columns, ring.descriptor), position))
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, _STATION_SIGNALS)  # It inherits this.
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), ring.descriptor),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
            theirs.close()

    def send(self, order: Order) -> None:
        with suppress(OSError):  # It has died, as whoever reads its pipe will see.
            self.pipe.send(order)

    def end(self, patience_s: float) -> int:
        """Kill it unless it ends by itself in this time. Gives its exit code."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(patience_s)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # A driver can hold on to a killed process.
            self._process.wait(STOP_WITHIN_S)
        return -signal.SIGKILL


def _main() -> None:
    # The kernel does it, because a producer that hangs also holds the interpreter.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    pipe = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):  # The station died before that took effect.
        source, ring, position = pipe.recv()
        writer = PanelWriter(Ring(*ring), position, pipe)
        try:
            source.run(writer)
        except Exception as error:
            message = f"the source failed: {error!r}"
            writer.report(message)
            writer.fail("source_crash", message)
            _log.exception("the source failed")


if __name__ == "__main__":
    _main()
