"""What a station tells systemd: sd_notify(3), and log lines with the priorities of sd-daemon(3)."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TextIO

from service.cli.terminal import printable

if TYPE_CHECKING:
    from service.station import Station

_log = logging.getLogger(__name__)
_TURN_S, _STARTING_TURN_S = 0.2, 0.02
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def is_journal(stream: TextIO) -> bool:
    """JOURNAL_STREAM is inherited by programs whose output goes elsewhere, so it names the file."""
    if named := os.environ.get("JOURNAL_STREAM"):
        file = os.fstat(stream.fileno())
        return named == f"{file.st_dev}:{file.st_ino}"
    return False


def log_to_journal() -> None:
    """If standard error is the journal, give each line its priority."""
    if is_journal(sys.stderr):
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JournalFormatter())


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        priority = _PRIORITIES.get(record.levelno, 2)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).splitlines())


def notify(*assignments: str) -> None:
    """Does nothing unless systemd started the station and listens."""
    if path := os.environ.get("NOTIFY_SOCKET"):
        address = "\0" + path[1:] if path.startswith("@") else path
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto("\n".join(map(printable, assignments)).encode(), address)
        except OSError as error:
            _log.warning("systemd was not notified: %s", error)


class Supervision:
    """As a context, it runs one thread that reports on a station and reloads its recipes."""

    def __init__(
        self, station: "Station", serving: Callable[[], bool], should_reload: Callable[[], bool]
    ) -> None:
        self._station, self._serving, self._should_reload = station, serving, should_reload
        watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        self._watched = bool(watchdog_s)
        self._turn_s = min(_TURN_S, watchdog_s / 4 or _TURN_S)
        self._status = ""
        self._thread = threading.Thread(target=self._run, name="supervision", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._station.stopping.set()
        self._thread.join()

    def _run(self) -> None:
        station, started = self._station, False
        while not station.stopping.wait(self._turn_s if started else _STARTING_TURN_S):
            if not started:
                # A camera that is absent is tried again here; restarting the unit would not help.
                if not self._serving() or (station.feed and station.feed.starting):
                    continue
                started = True
                notify("READY=1", *self._news())
            if self._should_reload():
                notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                station.reload()
                notify("READY=1", *self._news())
            if news := [*self._news(), *["WATCHDOG=1"] * (self._watched and station.moving)]:
                notify(*news)
        notify("STOPPING=1", "STATUS=Stopping")

    def _news(self) -> list[str]:
        station = self._station
        state = f"Ready, recipe {station.changeover.current.recipe.name}"
        if problems := station.problems:
            state = f"Not ready: {'; '.join(problems)}"
        status = "; ".join((state, *station.alarms))[:1000]
        changed, self._status = status != self._status, status
        return [f"STATUS={status}"] * changed
