"""The station's side of a source: its process, its ring, and the panels that come out of it."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

from camera.ring import Ring
from camera.source_process import STOP_WITHIN_S, SourceProcess
from camera.writer import Alive, Answer, Began, Health, Message, Source, Stop, Trigger, Wrote
from inspection.results import Fault
from inspection.rows import Pixels, RowsMissingError

FAULT_CODES = ("ring_overrun", "rows_late", "short_frame", "source_crash", "source_hang", "stopped")

_log = logging.getLogger(__name__)
_RESTART_AFTER_S = (0.1, 1, 2, 4, 8)
"""The pauses grow until a process has delivered a panel, or has lived for `_STEADY_S`."""
_STEADY_S = 30
_STARTING = "the source is starting"
_PATIENCE_S, _CROWDED_FILL = 0.15, 0.8


class SourceDownError(Exception):
    """The source cannot deliver a panel now."""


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
                self._feed.faults["rows_late"] += not self.ended
                late = f"only {self.arrived} of {self.height} rows arrived before the deadline"
                raise RowsMissingError(self.fault or Fault(code="rows_late", message=late))

    def release(self, bottom: int) -> None:
        """Rows that have yet to arrive may be released too. Release them all when done."""
        with self._feed.changed:
            self.released = max(self.released, bottom)
            self._feed.free_ring()


class Feed:
    """Runs a source in a process, and starts it again whenever it dies or hangs.

    One thread, owned by this object between `start` and `stop`, takes the source's messages.
    """

    def __init__(self, source: Source, ring_rows: int, budget_s: float) -> None:
        self.source, self.budget_s = source, budget_s
        self.ring = Ring(ring_rows, source.columns)
        self.changed = threading.Condition()
        self.faults = Counter(dict.fromkeys((*FAULT_CODES, *source.fault_codes), 0))
        self.problem: str | None = _STARTING
        self.rows_written = 0
        self.began: Callable[[LivePanel], None] = lambda _: None
        """Hears of each panel before anyone can take it, with the lock held."""
        self.ready_since_s = 0.0
        self._replaced = False
        self._held: deque[LivePanel] = deque()
        self._waiting: deque[LivePanel] = deque()
        self._process: SourceProcess | None = None
        self._silence_s: float | None = None
        self._answer: Answer | None = None
        self._logged: Fault | None = None
        self._delivered = False
        self._triggering = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="feed", daemon=True)

    @property
    def ring_fill(self) -> float:
        return (self.rows_written - self.ring.released) / self.ring.rows

    @property
    def starting(self) -> bool:
        return self.problem == _STARTING

    @property
    def scanning(self) -> bool:
        with self.changed:
            return self._open_panel is not None

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def held_up(self) -> bool:
        """Whether a panel that nobody has taken yet will be late, or will soon lose rows."""
        with self.changed:
            return bool(self._waiting) and (
                self.ring_fill > _CROWDED_FILL
                or time.monotonic() - self._waiting[0].first_row_s > _PATIENCE_S
            )

    def replace(self, source: Source) -> None:
        """Start another source of the same width, as soon as no panel is arriving."""
        with self.changed:
            if source != self.source:
                self.source, self._replaced, self.problem = source, True, _STARTING

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """End the source. A panel that is still arriving fails."""
        with self.changed:
            self._stopping.set()
            if process := self._process:
                process.send(Stop())
        if process:
            process.end(STOP_WITHIN_S)
        self._thread.join()

    def first_report(self, timeout_s: float) -> str | None:
        """Wait until the source has started or failed to, and give its problem."""
        with self.changed:
            self.changed.wait_for(lambda: not self.starting, timeout_s)
            return self.problem

    def trigger(self, part_id: str | None) -> str | None:
        """Ask for a panel now. Gives the source's reason if it refuses. Raises SourceDownError.

        Only for a source that answers triggers and promises signs of life, which bound the wait.
        """
        with self._triggering, self.changed:
            process, self._answer = self._process, None
            if process and not self.problem:
                process.send(Trigger(part_id))
                self.changed.wait_for(lambda: self._answer or self._process is not process)
            if self._answer is None:
                raise SourceDownError(self.problem or "the source was started again")
            return self._answer.refusal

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
        pauses_s = iter(_RESTART_AFTER_S)
        while not self._stopping.is_set():
            started_s = time.monotonic()
            try:
                fault = self._run_process()
            except OSError as error:
                fault = Fault(code="source_crash", message=f"the source cannot start: {error}")
            if self._stopping.is_set():
                fault = Fault(code="stopped", message="the station was stopped")
            if fault:
                self._take(Health(fault.message))
                self._take(fault)
            if self._delivered or time.monotonic() - started_s > _STEADY_S:
                pauses_s, self._delivered = iter(_RESTART_AFTER_S), False
            self._stopping.wait(next(pauses_s, _RESTART_AFTER_S[-1]))

    def _run_process(self) -> Fault | None:
        """One process's life. Gives what ended it, unless the source has said so itself."""
        with self.changed:
            if self._stopping.is_set():
                return None
            self._process = process = SourceProcess(self.source, self.ring, self.rows_written)
            self._silence_s, self._replaced = None, False
        try:
            fault = self._take_messages(process)
        except (EOFError, OSError):
            code = process.end(STOP_WITHIN_S)
            explained = self.problem not in (None, _STARTING) and not self._open_panel
            message = f"the source's process ended with code {code}"
            fault = Fault(code="source_crash", message=message) if code or not explained else None
        with self.changed:
            self._process = None
            self.problem = fault.message if fault else self.problem
            self.changed.notify_all()
        process.end(0)
        process.pipe.close()
        return fault

    def _take_messages(self, process: SourceProcess) -> Fault | None:
        while process.pipe.poll(self._silence_s):
            message = process.pipe.recv()
            with self.changed:
                if replaced := self._replaced and not self._open_panel:
                    process.send(Stop())
            if replaced:
                process.end(STOP_WITHIN_S)
                self._delivered = True
                return None
            self._take(message)
        silent = f"the source gave no sign of life for {self._silence_s:g} s"
        return Fault(code="source_hang", message=silent)

    @property
    def _open_panel(self) -> LivePanel | None:
        return self._held[-1] if self._held and not self._held[-1].ended else None

    def _take(self, message: Message) -> None:
        with self.changed:
            match message:
                case Began():
                    self._held.append(LivePanel(self, self.rows_written, message))
                    self.began(self._held[-1])
                    self._waiting.append(self._held[-1])
                case Wrote():
                    self.rows_written += message.rows
                    self._held[-1].arrived += message.rows
                    self._held[-1].last_row_s = message.at_s
                    if self._held[-1].ended:
                        self._delivered, self._logged = True, None
                case Fault():
                    self.faults[message.code] += 1
                    if panel := self._open_panel:
                        panel.fault = message
                case Health():
                    self.problem = message.problem or (_STARTING if self._replaced else None)
                    self.ready_since_s = time.monotonic()
                case Alive():
                    self._silence_s = message.within_s
                case Answer():
                    self._answer = message
            self.free_ring()
            self.changed.notify_all()
        # A camera that stays unplugged is logged once, and counted at every attempt.
        if isinstance(message, Fault) and message != self._logged and message.code != "stopped":
            _log.warning("%s: %s", message.code, message.message)
            self._logged = message
