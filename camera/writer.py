"""The source's side of a feed: it writes rows into the ring and says what it wrote."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from camera.ring import Ring
from inspection.results import Fault

Fill = Callable[[int, NDArray[np.uint8]], None]
"""Fills a (rows, columns) view of the ring, given how many rows of the block lie before it."""


@dataclass(frozen=True)
class Began:
    height: int
    part_id: str | None
    at_s: float
    """time.monotonic(), which all processes of a machine share."""


@dataclass(frozen=True)
class Wrote:
    rows: int
    at_s: float


@dataclass(frozen=True)
class Health:
    problem: str | None
    """Why the source cannot deliver a panel now, or None if it can."""


Message = Began | Wrote | Fault | Health


class PanelWriter:
    """Never waits for the reader and never overwrites an unread row."""

    def __init__(self, ring: Ring, position: int, send: Callable[[Message], None]) -> None:
        self._ring, self._position, self._send = ring, position, send
        self._rows_left = 0

    def report(self, problem: str | None) -> None:
        self._send(Health(problem))

    def begin(self, height: int, part_id: str | None = None) -> None:
        """Start a panel. It ends by itself with its last row."""
        if self._rows_left:
            self.fail("short_frame", f"the next frame began {self._rows_left} rows early")
        self._rows_left = height
        self._send(Began(height, part_id, time.monotonic()))

    def write(self, rows: int, fill: Fill) -> None:
        """Add a block of rows. Rows outside a panel, or of one that has failed, are dropped."""
        rows = min(rows, self._rows_left)
        if not rows:
            return
        if not self._ring.has_room(self._position + rows):
            self.fail("ring_overrun", "the ring overran: rows came faster than they were inspected")
            return
        done = 0
        for span in self._ring.spans(self._position, self._position + rows):
            fill(done, span)
            done += len(span)
        self._position += rows
        self._rows_left -= rows
        self._send(Wrote(rows, time.monotonic()))

    def fail(self, code: str, message: str) -> None:
        """Count a fault, and end the open panel with it if there is one."""
        self._rows_left = 0
        self._send(Fault(code=code, message=message))


class Source(Protocol):
    """Delivers panels. It is pickled into a process of its own, where `run` is called."""

    @property
    def columns(self) -> int: ...

    @property
    def simulated(self) -> bool: ...

    @property
    def fault_codes(self) -> tuple[str, ...]:
        """Those that it may give to `PanelWriter.fail`."""

    def run(self, writer: PanelWriter) -> None:
        """Deliver panels until the process is ended. If this returns or raises, it is restarted."""
