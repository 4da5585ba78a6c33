"""From an announced part to its own verdict. The PLC link and REST both go through this."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from camera.feed import Feed, LivePanel, SourceDownError
from engines.pipeline import Inspection
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Fault, Result, Verdict
from service.config import Config
from service.line.changeover import Changeover
from service.line.faults import FAULT_CODES, Code
from service.line.pairing import Pairing, Window
from service.line.recorder import Recorder, Ticket
from service.panels import Panel, Pass
from service.store.database import StoreError

_log = logging.getLogger(__name__)
_INTERRUPTED = Code.INTERRUPTED.fault("the station stopped before this part had its verdict")


@dataclass(frozen=True)
class Announcement:
    part_id: str | None = None
    lot: str | None = None
    sequence: int | None = None
    recipe_number: int | None = None
    """None keeps the line's recipe."""


@dataclass(eq=False)
class Visit:
    """One part, or one unannounced panel, from its start until its verdict."""

    part: Pass
    recipe: Recipe
    ticket: Ticket | None = None
    window: Window | None = None
    refusal: Fault | None = None
    """Why it was given ERROR at once."""
    verdict: Future[Panel] = field(default_factory=Future)
    """The stored panel, or the StoreError that kept it from the disk."""


class Handshake:
    """Every visit ends in `conclude`, exactly once. The feed's lock guards the pairing."""

    def __init__(
        self,
        config: Config,
        feed: Feed,
        recipes: Changeover,
        recorder: Recorder,
        error: Callable[[Fault, Recipe], Result],
        problems: Callable[[], list[str]],
    ) -> None:
        """`error` gives the result of a part that was not inspected."""
        self._feed, self._recipes, self._recorder = feed, recipes, recorder
        self._error, self._problems = error, problems
        self._pairing = None if config.triggers_camera else Pairing(config.arrival_s)
        self._announcing = threading.Lock()
        self._expected: Visit | None = None
        self._scanned: dict[LivePanel, Visit] = {}
        self._announced: set[Visit] = set()
        feed.began = self._began

    @property
    def ready(self) -> bool:
        """Whether the station is idle, and a part may be announced."""
        with self._feed.changed:
            now_s, since_s = time.monotonic(), self._feed.ready_since_s
            objection = self._pairing and self._pairing.objection(now_s, since_s)
            return not (self._announced or self._feed.scanning or objection or self._problems())

    @property
    def out_of_step(self) -> str | None:
        """Why every announced part gets ERROR until `path_clear`."""
        return self._pairing.out_of_step if self._pairing else None

    def path_clear(self) -> None:
        """The line says that the next plate to reach the camera is the next announced part's."""
        with self._announcing, self._feed.changed:
            if self._pairing:
                self._pairing.clear()

    def resume_after(self, *recent: Panel) -> None:
        """Take in the line's last panels before this start. A refusal can overtake a verdict."""
        last = max(recent, key=lambda panel: panel.started_at, default=None)
        if self._pairing and last:
            announced = last.part_id is not None or last.sequence is not None
            scanned = last.coverage.rows_expected
            if not (announced and scanned) or any(f.code in FAULT_CODES for f in last.faults):
                self._pairing.lose_step("the line was not in step when the station last stopped")

    def announce(self, given: Announcement, refusal: Fault | None = None) -> Visit:
        """On return the part is on disk: as in flight, or with ERROR, as `refusal` forces."""
        labels = {"part_id": given.part_id, "lot": given.lot, "sequence": given.sequence}
        part = Pass(**labels, origin="line", started_at=datetime.now(UTC))
        with self._announcing:
            visit = Visit(part, self._recipes.current.recipe)
            self._announced.add(visit)
            try:
                visit.refusal = refusal or self._prepare(visit, given) or self._start(visit)
            except Exception as error:  # The part still needs its ERROR, and the next its Ready.
                _log.exception("a part could not be taken in")
                visit.refusal = Fault(code="internal", message=f"the station failed: {error!r}")
            if visit.refusal and self._pairing:
                with self._feed.changed:
                    self._pairing.refuse()
        if visit.refusal:
            self._fail(visit, visit.refusal)
        return visit

    def trigger(self, part_id: str | None) -> str | None:
        """Scan a panel that nobody waits for, or say why not. Raises SourceDownError."""
        with self._announcing:
            return self._feed.trigger(part_id)

    def visit_of(self, rows: LivePanel) -> Visit:
        with self._feed.changed:
            return self._scanned.pop(rows)

    def conclude(self, visit: Visit, inspection: Inspection, since_s: float) -> Panel | None:
        """Store the verdict, and give it to whoever waits. None if it could not be stored."""
        if visit.window and not visit.refusal and (doubt := self._doubt(visit.window)):
            inspection = replace(inspection, result=_of_nobody(inspection.result, doubt))
        try:
            seconds = time.monotonic() - since_s
            panel = self._recorder.store(inspection, visit.part, seconds, visit.ticket)
        except Exception as error:
            self._announced.discard(visit)
            visit.verdict.set_exception(error)
            if isinstance(error, StoreError):
                return None
            raise
        self._announced.discard(visit)
        visit.verdict.set_result(panel)
        return panel

    def expire(self) -> None:
        """Give ERROR to a part whose plate has not come in time."""
        with self._feed.changed:
            visit = self._expected
            if not (self._pairing and visit and visit.window):
                return
            if not visit.window.doubt and time.monotonic() <= visit.window.closes_s:
                return
            self._expected, visit.refusal = None, self._pairing.expire(visit.window)
        self._fail(visit, visit.refusal)

    def close(self) -> None:
        """Call once the station is not ready and its feed has stopped."""
        with self._announcing:
            visit, self._expected = self._expected, None
        if visit:
            visit.refusal = _INTERRUPTED
            self._fail(visit, visit.refusal)

    def _prepare(self, visit: Visit, given: Announcement) -> Fault | None:
        try:
            visit.recipe = self._recipes.select(given.recipe_number).recipe
        except InputError as error:
            return Code.BAD_RECIPE.fault(str(error))
        if problems := self._problems():
            return Code.NOT_READY.fault(f"the station was not ready: {problems[0]}")
        failure = self._note(visit).exception()
        return Code.STORE.fault(str(failure)) if failure else None

    def _start(self, visit: Visit) -> Fault | None:
        with self._feed.changed:
            if self._pairing:
                window = self._pairing.announce(time.monotonic(), self._feed.ready_since_s)
                if isinstance(window, Fault):
                    return window
                self._expected, visit.window = visit, window
                return None
            # The source says that a panel began before it answers, so that panel is this part's.
            self._expected = visit
            try:
                why = self._feed.trigger(visit.part.part_id)
            except SourceDownError as error:
                why = str(error)
            unscanned, self._expected = self._expected, None
        return Code.NOT_READY.fault(f"the camera was not triggered: {why}") if unscanned else None

    def _began(self, rows: LivePanel) -> None:
        started_at = datetime.now(UTC) - timedelta(seconds=time.monotonic() - rows.first_row_s)
        pairing = self._pairing
        expected = not pairing or pairing.began(rows.first_row_s, self._feed.ready_since_s)
        if expected and (visit := self._expected):
            self._expected = None
            visit.part = visit.part.model_copy(update={"started_at": started_at})
        else:
            part = Pass(part_id=rows.part_id, origin="line", started_at=started_at)
            self._note(visit := Visit(part, self._recipes.current.recipe))
        self._scanned[rows] = visit

    def _note(self, visit: Visit) -> Ticket:
        visit.ticket = self._recorder.note(self._error(_INTERRUPTED, visit.recipe), visit.part)
        return visit.ticket

    def _doubt(self, window: Window) -> Fault | None:
        """Until the window closes, a second plate may show that the first was not this part's."""
        with self._feed.changed:
            self._feed.changed.wait_for(lambda: window.doubt, window.closes_s - time.monotonic())
            return window.doubt

    def _fail(self, visit: Visit, fault: Fault) -> None:
        inspection = Inspection(self._error(fault, visit.recipe))
        if panel := self.conclude(visit, inspection, time.monotonic()):
            self._recorder.tell(panel)


def _of_nobody(result: Result, doubt: Fault) -> Result:
    """Even an NG would be another plate's."""
    changes = {
        "verdict": Verdict.ERROR,
        "reasons": (doubt.message, *result.reasons),
        "faults": (doubt, *result.faults),
    }
    return result.model_copy(update=changes)
