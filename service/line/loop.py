"""The line's thread: it takes each panel from the feed, and has it judged and stored."""

import logging
import threading
import time
from collections.abc import Callable

from camera.feed import Feed, LivePanel
from engines.backends.protocol import BackendError, BackendLostError
from engines.known_answer import check_known_answer
from engines.pipeline import Inspection, Inspector, Options
from inspection.appearance import StreakMemory
from inspection.results import Fault
from service.line.handshake import Handshake
from service.line.recorder import Recorder
from service.metrics import Metrics
from service.panels import Panel
from service.proof.prover import Prover
from service.store.evidence import Evidence

STUCK_AFTER_S = 10
"""Past a panel's deadline, or past the last idle turn."""

_log = logging.getLogger(__name__)
_POLL_S = 0.1


class LineLoop:
    """It runs between `start` and `stop`. Without a feed it still looks after the back end."""

    def __init__(
        self,
        line: tuple[Feed, Handshake] | None,
        inspector: Inspector,
        prover: Prover,
        recorder: Recorder,
        evidence: Evidence,
        metrics: Metrics,
        stop_station: Callable[[], None],
    ) -> None:
        self._line, self._inspector, self._prover = line, inspector, prover
        self._recorder, self._evidence, self._metrics = recorder, evidence, metrics
        self._stop_station = stop_station
        self.backend_problem: str | None = None
        self.lost: BackendLostError | None = None
        self.optics_alarms: tuple[str, ...] = ()
        self._streaks = StreakMemory()
        self._due_s = time.monotonic()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="line")

    @property
    def moving(self) -> bool:
        """False if only a new process can be expected to judge a plate."""
        fed = not self._line or self._line[0].running
        return fed and self._thread.is_alive() and time.monotonic() < self._due_s + STUCK_AFTER_S

    def start(self) -> None:
        self._due_s = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        """Returns once every panel that has begun has its verdict."""
        self._stopping.set()
        self._thread.join()

    def watch_backend(self, inspection: Inspection) -> None:
        """Any thread may report an inspection. After a failure, the back end must prove itself."""
        for fault in inspection.result.faults:
            if fault.code == "backend":
                self.backend_problem = fault.message

    def _run(self) -> None:
        while True:
            self._due_s, stopping = time.monotonic(), self._stopping.is_set()
            try:
                if not self._turn(0 if stopping else _POLL_S) and stopping:
                    return
            except Exception:  # One panel's trouble must not end the line.
                _log.exception("a panel has no verdict")
                if self._stopping.wait(_POLL_S):
                    return

    def _turn(self, wait_s: float) -> bool:
        """Whether there was a panel."""
        rows = None
        if self._line:
            feed, handshake = self._line
            handshake.expire()
            if not (rows := feed.next_panel(0)):
                self._prover.set_idle(True)
                rows = feed.next_panel(wait_s)
            if rows:
                self._prover.set_idle(False)
                self._judge(rows, feed, handshake)
        else:
            self._stopping.wait(wait_s)
        if not rows and self.backend_problem and not self._stopping.is_set():
            self._test_backend()
        self._recorder.store_late()
        return bool(rows)

    def _judge(self, rows: LivePanel, feed: Feed, handshake: Handshake) -> None:
        self._due_s, visit = max(self._due_s, rows.deadline_s), handshake.visit_of(rows)
        passage = self._prover.before(visit.recipe, visit.part.part_id, rows.first_row_s)
        if passage.golden:
            visit.part = visit.part.model_copy(update={"origin": "golden"})
        options = Options(
            self._prover.dense,
            deadline_s=rows.deadline_s,
            in_the_way=lambda: feed.held_up,
            witness=passage.sample.witness if passage.sample else None,
        )
        try:
            inspection = self._inspector.inspect(rows, visit.recipe, options)
        except Exception as error:
            _log.exception("the inspection failed")
            fault = Fault(code="internal", message=f"the inspection failed: {error!r}")
            inspection = self._inspector.refusal(fault, visit.recipe, options, rows.simulated)
        finally:
            rows.release(rows.height)
        self.watch_backend(inspection)
        inspection = self._prover.release(passage, inspection)
        panel = handshake.conclude(visit, inspection, rows.first_row_s)
        self._prover.after(passage, panel)
        if panel:
            self._metrics.measure_scan(rows, inspection, time.monotonic())
            self._evidence.save_later(panel.id, inspection)
            if not passage.golden:  # Its defects keep their places, as dirt on the optics does.
                self._watch_optics(panel)
            self._recorder.tell(panel)
        result = inspection.result
        if not result.coverage.tiles and any(fault.code == "deadline" for fault in result.faults):
            # If the workers hang, this does too, and the watchdog sees that nothing moves.
            self._test_backend()

    def _watch_optics(self, panel: Panel) -> None:
        if not panel.coverage.complete:  # It says nothing about marks that it was not searched for.
            return
        alarms = self._streaks.observe(panel.defects, panel.anomalies)
        for alarm in alarms:
            if alarm not in self.optics_alarms:
                _log.warning("%s", alarm)
        self.optics_alarms = alarms
        self._metrics.optics_alarms.set(len(alarms))

    def _test_backend(self) -> None:
        try:
            check_known_answer(self._inspector.backend, self._inspector.model)
        except BackendError as error:
            self.backend_problem = str(error)
            if isinstance(error, BackendLostError) and not self.lost:
                self.lost = error  # Only a new process can use the GPU: stop in order, then fail.
                self._stop_station()
        else:
            self.backend_problem = None
