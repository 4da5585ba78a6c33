"""Puts each verdict on disk, and only then tells of it."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from engines.pipeline import Inspection
from inspection.results import Fault, Result, Verdict
from service.line.faults import Code
from service.metrics import Metrics
from service.panels import NewPanel, Panel, Pass
from service.store.database import Database, StoreError

Listener = Callable[[Panel], None]
Ticket = Future[int]
"""Done once the disk knows that a panel is in flight. It may hold a StoreError."""

_log = logging.getLogger(__name__)
_MOST_UNSTORED = 1000


class Recorder:
    """Any thread may use it. It owns one thread, which writes tickets; `close` stops it."""

    def __init__(self, database: Database, metrics: Metrics, listeners: set[Listener]) -> None:
        self._database, self._metrics, self._listeners = database, metrics, listeners
        self._unstored: deque[tuple[NewPanel, int | None]] = deque()
        self._telling = threading.Lock()
        self._tickets = ThreadPoolExecutor(1, thread_name_prefix="tickets")

    @property
    def problem(self) -> str | None:
        """Set while a record waits for a disk that refused it."""
        return next((record.faults[-1].message for record, _ in self._unstored.copy()), None)

    def note(self, provisional: Result, part: Pass) -> Ticket:
        """Never blocks. `provisional` is what the part gets if the station dies before `store`."""
        return self._tickets.submit(self._database.begin, _record(Inspection(provisional), part, 0))

    def store(
        self, inspection: Inspection, part: Pass, seconds: float, ticket: Ticket | None = None
    ) -> Panel:
        """Raises StoreError. The record is then kept for `store_late`."""
        record = _record(inspection, part, seconds)
        number = ticket.result() if ticket and not ticket.exception() else None
        try:
            return self._database.add(record, number)
        except StoreError as error:
            self._metrics.store_failures.inc()
            if not self._unstored:
                _log.error("%s", error)
            if len(self._unstored) < _MOST_UNSTORED:
                self._unstored.append((_unheard(record, Code.STORE.fault(str(error))), number))
            raise

    def store_late(self) -> None:
        """Try the refused records again. For one thread."""
        with suppress(StoreError):
            while self._unstored:
                panel = self._database.add(*self._unstored[0])
                self._unstored.popleft()
                self.tell(panel)

    def tell(self, panel: Panel) -> None:
        with self._telling:
            if panel.origin == "line":
                self._metrics.count_verdict(panel)
            elif panel.origin == "upload":
                self._metrics.count_upload(panel)
        for listener in self._listeners.copy():
            try:
                listener(panel)
            except Exception:  # The others must still hear of it.
                _log.exception("a listener failed on panel %d", panel.id)

    def close(self) -> None:
        self._tickets.shutdown()


def _record(inspection: Inspection, part: Pass, seconds: float) -> NewPanel:
    return NewPanel(
        **dict(inspection.result) | dict(part) | {"seconds": round(seconds, 4)},
        finished_at=datetime.now(UTC),
        crops_xyxy=tuple(crop.box if crop else None for crop in inspection.crops),
    )


def _unheard(record: NewPanel, fault: Fault) -> NewPanel:
    """Nobody heard this verdict, so the record that is written later must not say OK."""
    changes = {
        "verdict": Verdict.NG if record.verdict == Verdict.NG else Verdict.ERROR,
        "reasons": (*record.reasons, fault.message),
        "faults": (*record.faults, fault),
        "crops_xyxy": (),
    }
    return record.model_copy(update=changes)
