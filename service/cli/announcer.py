"""Prints a line for each panel. A closed or full standard output never holds up the line."""

import os
import sys
import threading
from contextlib import suppress
from queue import Full, Queue

from service.cli.terminal import printable
from service.panels import Panel

_MOST_WAITING = 1000
_FLUSH_S = 1.0


class Announcer:
    """Owns one thread from `start` on. `close` gives it a moment to print what waits."""

    def __init__(self, timestamps: bool) -> None:
        self._timestamps = timestamps
        self._lines: Queue[str] = Queue(_MOST_WAITING)
        self._printer = threading.Thread(target=self._print, name="announcer", daemon=True)

    def start(self) -> None:
        self._printer.start()

    def __call__(self, panel: Panel) -> None:
        line = f"{panel.finished_at.astimezone():%H:%M:%S}  " * self._timestamps + (
            f"panel {panel.id}  {panel.part_id or '-'}  "
            f"{panel.verdict:<6}  {len(panel.defects)} defects  {panel.seconds:.2f} s"
        )
        self._queue(printable("  ".join((line, *panel.reasons[:1]))) + "\n")

    def close(self) -> None:
        self._queue("")
        if self._printer.is_alive():
            self._printer.join(_FLUSH_S)

    def _queue(self, line: str) -> None:
        with suppress(Full):
            self._lines.put_nowait(line)

    def _print(self) -> None:
        # Unbuffered: a thread that is stuck inside `print` would hold a lock that exit needs.
        while line := self._lines.get():
            with suppress(OSError):
                os.write(sys.stdout.fileno(), line.encode(sys.stdout.encoding, "replace"))
