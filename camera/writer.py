"""The source's side of a feed: it writes rows into the ring and says what it wrote."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from camera.ring import Ring
from inspection.results import Fault

STILL_SCANNING = "the last frame is still being scanned"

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


@dataclass(frozen=True)
class Alive:
    within_s: float
    """If no message follows for this long, the source hangs."""


@dataclass(frozen=True)
class Trigger:
    """Asks the source for a panel now."""

    part_id: str | None


@dataclass(frozen=True)
class Stop:
    """Asks the source to close its camera and end."""


@dataclass(frozen=True)
class Answer:
    refusal: str | None
    """Why a trigger started no panel, or None if it started one."""


Message = Began | Wrote | Fault | Health | Alive | Answer
Order = Trigger | Stop


class Pipe(Protocol):
    """The source's end of the connection to its feed."""

    def send(self, message: Message, /) -> None: ...

    def poll(self, timeout: float, /) -> bool: ...

    def recv(self) -> Order: ...


class PanelWriter:
    """Never waits for the reader and never overwrites an unread row."""

    def __init__(self, ring: Ring, position: int, pipe: Pipe) -> None:
        self._ring, self._position, self._pipe, self._send = ring, position, pipe, pipe.send
        self._rows_left = 0

    @property
    def rows_left(self) -> int:
        """Of the open panel; 0 if there is none."""
        return self._rows_left

    @property
    def ring_rows(self) -> int:
        return self._ring.rows

    def report(self, problem: str | None) -> None:
        self._send(Health(problem))

    def promise(self, within_s: float) -> None:
        """From now on, ask to be killed and started again after so long a silence."""
        self._send(Alive(within_s))

    def answer_triggers(self, start: Callable[[str | None], str | None], wait_s: float = 0) -> None:
        """Give each waiting trigger's part ID to `start`, which begins a panel or says why not.

        Raises SystemExit when the source is to stop, so every source must call this often.
        """
        while self._pipe.poll(wait_s):
            if isinstance(order := self._pipe.recv(), Stop):
                raise SystemExit
            self._send(Answer(start(order.part_id)))
            wait_s = 0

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
        """Deliver panels until the writer raises SystemExit. Any other end leads to a restart.

        To ask for a fresh process without being counted as a crash, report a problem and return.
        """
