"""The station's side of a source: its process, its ring, and the panels that come out of it."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from camera.ring import Ring
from camera.writer import Began, Health, Message, PanelWriter, Source, Wrote
from inspection.results import Fault
from inspection.rows import Pixels, RowsMissingError

FAULT_CODES = ("ring_overrun", "rows_late", "short_frame", "source_crash", "stopped")

_log = logging.getLogger(__name__)
_RESTART_AFTER_S = 1.0
_STOP_WITHIN_S = 3.0


class LivePanel:
    """The rows of one panel while they arrive. The feed's lock guards all of it."""

    def __init__(self, feed: "Feed", start: int, began: Began) -> None:
        self._feed = feed
        self.start, self.width, self.height = start, feed.ring.columns, began.height
        self.simulated, self.part_id = feed.source.simulated, began.part_id
        self.first_row_s = self.last_row_s = began.at_s
        self.deadline_s = began.at_s + feed.budget_s
        self.arrived = self.released = 0
        self.fault: Fault | None = None

    @property
    def ended(self) -> bool:
        return self.fault is not None or self.arrived == self.height

    def read(self, top: int, bottom: int) -> Pixels:
        if top < self.released:
            raise ValueError(f"row {top} was released; the first one held is {self.released}")
        self._wait_for(bottom)
        return self._feed.ring.read(self.start + top, self.start + bottom)[..., None]

    def confirm(self) -> None:
        self._wait_for(self.height)

    def _wait_for(self, bottom: int) -> None:
        with self._feed.changed:
            wait_s = self.deadline_s - time.monotonic()
            self._feed.changed.wait_for(lambda: self.arrived >= bottom or self.ended, wait_s)
            if self.arrived < bottom:
                late = f"only {self.arrived} of {self.height} rows arrived before the deadline"
                raise RowsMissingError(self.fault or Fault(code="rows_late", message=late))

    def release(self, bottom: int) -> None:
        """Rows that have yet to arrive may be released too. Release them all when done."""
        with self._feed.changed:
            self.released = max(self.released, bottom)
            self._feed.free_ring()


class Feed:
    """Runs a source in a process, and starts it again whenever it dies.

    One thread, owned by this object between `start` and `stop`, takes the source's messages.
    """

    def __init__(self, source: Source, ring_rows: int, budget_s: float) -> None:
        self.source, self.budget_s = source, budget_s
        self.ring = Ring(ring_rows, source.columns)
        self.changed = threading.Condition()
        self.faults = Counter(dict.fromkeys((*FAULT_CODES, *source.fault_codes), 0))
        self.problem: str | None = "the source is starting"
        self._written = 0
        self._held: deque[LivePanel] = deque()
        self._waiting: deque[LivePanel] = deque()
        self._process: BaseProcess | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="feed", daemon=True)

    @property
    def ring_fill(self) -> float:
        return (self._written - self.ring.released) / self.ring.rows

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the source. A panel that is still arriving fails."""
        with self.changed:
            self._stopping.set()
            process = self._process
        if process:
            process.terminate()
            self._thread.join(_STOP_WITHIN_S)
            process.kill()
        self._thread.join()

    def next_panel(self, timeout_s: float) -> LivePanel | None:
        """The oldest panel not yet taken, as soon as its first row is due."""
        with self.changed:
            self.changed.wait_for(lambda: self._waiting, timeout_s)
            return self._waiting.popleft() if self._waiting else None

    def free_ring(self) -> None:
        """Give the writer every row that no panel needs. Call with the lock held."""
        while self._held:
            oldest = self._held[0]
            self.ring.release(oldest.start + min(oldest.released, oldest.arrived))
            if not oldest.ended or oldest.released < oldest.arrived:
                break
            self._held.popleft()

    def _supervise(self) -> None:
        context = multiprocessing.get_context("spawn")
        while True:
            ours, theirs = context.Pipe()
            with self.changed:
                if self._stopping.is_set():
                    return
                arguments = self.source, self.ring, self._written, theirs
                process = self._process = context.Process(target=_run, args=arguments, daemon=True)
                process.start()
            theirs.close()
            with ours:
                try:
                    while True:
                        self._take(ours.recv())
                except (EOFError, OSError):
                    process.join(_STOP_WITHIN_S)
                    process.kill()
            if self._stopping.is_set():
                fault = Fault(code="stopped", message="the station was stopped")
            else:
                message = f"the source's process ended with code {process.exitcode}"
                fault = Fault(code="source_crash", message=message)
                _log.warning("%s; starting it again", message)
            self._take(Health(self.problem or fault.message))
            self._take(fault)
            self._stopping.wait(_RESTART_AFTER_S)

    def _take(self, message: Message) -> None:
        with self.changed:
            match message:
                case Began():
                    self._held.append(LivePanel(self, self._written, message))
                    self._waiting.append(self._held[-1])
                case Wrote():
                    self._written += message.rows
                    self._held[-1].arrived += message.rows
                    self._held[-1].last_row_s = message.at_s
                case Fault():
                    self.faults[message.code] += 1
                    if self._held and not self._held[-1].ended:
                        self._held[-1].fault = message
                case Health():
                    self.problem = message.problem
            self.free_ring()
            self.changed.notify_all()


def _run(source: Source, ring: Ring, position: int, pipe: Connection) -> None:
    """The source's process. Ctrl-C is the station's to handle; without a station it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    source.run(PanelWriter(ring, position, pipe.send))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
