"""The station: it judges each panel from the line or from an upload, and stores the verdict."""

import logging
import signal
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from camera.feed import Feed, LivePanel
from camera.genicam.settings import GenICamCamera
from engines.backends.protocol import BackendError, BackendLostError
from engines.known_answer import check_known_answer
from engines.model import load_model
from engines.pipeline import Inspection, Inspector, Options
from inspection.appearance import StreakMemory
from inspection.recipes import Recipe
from inspection.results import Fault, Verdict
from service.config import DATABASE, UPLOAD_PREFIX, Config
from service.files import inspect_file
from service.metrics import Metrics
from service.panels import NewPanel, Panel, Pass
from service.store.database import Database, StoreError
from service.store.evidence import Evidence
from service.store.token import load_token

_log = logging.getLogger(__name__)
_POLL_S = 0.2
_MOST_UNSTORED = 1000
_STORING_S = 0.25
"""The part of the budget kept back for judging and storing a panel that runs out of time."""


class Station:
    """As a context, it runs the source's process and one thread that takes the line's panels."""

    def __init__(self, config: Config, announce: Callable[[Panel], None] = lambda _: None) -> None:
        """`announce` hears of each panel once its record is on disk."""
        self.config, self._announce = config, announce
        self.recipe, self.recipes = config.recipes()
        model = load_model(config.model)
        config.check_line(self.recipe, model)
        source = config.source(self.recipe)
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        for orphan in config.data_dir.glob(f"{UPLOAD_PREFIX}*"):  # Left by a crash.
            orphan.unlink()
        self.token = load_token(config.data_dir)
        with ExitStack() as parts:
            self.database = Database(config.data_dir / DATABASE)
            parts.callback(self.database.close)
            self.evidence = Evidence(config.data_dir / "evidence")
            parts.callback(self.evidence.close)
            self.inspector = parts.enter_context(Inspector(model, config.backend))
            budget_s = config.budget_s - min(_STORING_S, config.budget_s / 10)
            self.feed = Feed(source, config.ring_height, budget_s) if source else None
            self._parts = parts.pop_all()
        simulated = bool(source and source.simulated)
        self.provenance = self.inspector.provenance(self.recipe, Options(config.dense), simulated)
        self.metrics = Metrics(
            self.feed, config.budget_s, self.provenance, lambda: not self.problems
        )
        self._backend_problem: str | None = None
        self._unstored: deque[NewPanel] = deque(maxlen=_MOST_UNSTORED)
        self._streaks = StreakMemory()
        self.alarms: tuple[str, ...] = ()
        """What needs someone's hand, though plates can still be judged."""
        self._lost: BackendLostError | None = None
        self._stopping = threading.Event()
        self._loop = threading.Thread(target=self._run, name="line")

    def __enter__(self) -> Self:
        if self.feed:
            self.feed.start()
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        """A panel that has fully arrived is finished; one that is still arriving is ERROR."""
        if self.feed:
            self.feed.stop()
        self._stopping.set()
        self._loop.join()
        self._parts.close()
        if self._lost:
            raise self._lost

    @property
    def problems(self) -> list[str]:
        """Why no plate can be judged now; empty when one can."""
        problems = [problem] if (problem := self._backend_problem) else []
        if self.feed and self.feed.problem:
            problems.append(self.feed.problem)
        problems += [record.faults[-1].message for record in list(self._unstored)[-1:]]
        if not self._loop.is_alive():
            problems.append("the station loop is not running")
        return problems

    def trigger(self, part_id: str | None) -> str | None:
        """Scan a panel now, or say why not. Raises SourceDownError."""
        camera = self.config.camera
        if self.feed and isinstance(camera, GenICamCamera) and camera.framing == "software":
            return self.feed.trigger(part_id)
        return 'this station has no camera with framing = "software"'

    def inspect_upload(
        self, path: Path, recipe: Recipe, part: Pass, bit_depth: int | None
    ) -> Panel:
        """Raises StoreError, and InputError for a recipe that does not suit the model."""
        self.inspector.model.check_recipe(recipe)
        options = Options(dense=self.config.dense, background=True)
        inspection = inspect_file(self.inspector, path, recipe, options, bit_depth)
        panel = self._store(inspection, part, inspection.result.seconds)
        self.evidence.save(panel.id, inspection)
        self.metrics.count_upload(panel)
        self._announce(panel)
        return panel

    def _run(self) -> None:
        while True:
            stopping = self._stopping.is_set() if self.feed else self._stopping.wait(_POLL_S)
            if self.feed and (rows := self.feed.next_panel(0 if stopping else _POLL_S)):
                try:
                    self._inspect_line_panel(rows)
                except Exception:  # One panel's trouble must not end the line.
                    _log.exception("part %r has no verdict", rows.part_id)
                finally:
                    rows.release(rows.height)
            elif stopping:
                return
            elif self._backend_problem:
                self._test_backend()
            self._store_late()

    def _inspect_line_panel(self, rows: LivePanel) -> None:
        started_at = datetime.now(UTC) - timedelta(seconds=time.monotonic() - rows.first_row_s)
        options = Options(dense=self.config.dense, deadline_s=rows.deadline_s)
        inspection = self.inspector.inspect(rows, self.recipe, options)
        part = Pass(part_id=rows.part_id, origin="line", started_at=started_at)
        panel = self._store(inspection, part, time.monotonic() - rows.first_row_s)
        stored_s = time.monotonic()
        self.metrics.count_line_panel(
            panel, stored_s - rows.first_row_s, stored_s - rows.last_row_s
        )
        self.evidence.save_later(panel.id, inspection)
        self._watch_optics(panel)
        self._announce(panel)

    def _watch_optics(self, panel: Panel) -> None:
        if not panel.coverage.complete:  # It says nothing about marks that it was not searched for.
            return
        alarms = self._streaks.observe(panel.defects, panel.anomalies)
        for alarm in alarms:
            if alarm not in self.alarms:
                _log.warning("%s", alarm)
        self.alarms = alarms
        self.metrics.optics_alarms.set(len(alarms))

    def _store(self, inspection: Inspection, part: Pass, seconds: float) -> Panel:
        result = inspection.result
        for fault in result.faults:
            if fault.code == "backend":
                self._backend_problem = fault.message
        record = NewPanel(
            **dict(result) | dict(part) | {"seconds": round(seconds, 4)},
            finished_at=datetime.now(UTC),
            crops_xyxy=tuple(crop.box if crop else None for crop in inspection.crops),
        )
        try:
            return self.database.add(record)
        except StoreError as error:
            # Nobody heard this verdict, so the record that is written later must not say OK.
            unheard = {
                "verdict": Verdict.NG if record.verdict == Verdict.NG else Verdict.ERROR,
                "reasons": (*record.reasons, str(error)),
                "faults": (*record.faults, Fault(code="store", message=str(error))),
                "crops_xyxy": (),
            }
            self._unstored.append(record.model_copy(update=unheard))
            self.metrics.store_failures.inc()
            raise

    def _store_late(self) -> None:
        with suppress(StoreError):
            while self._unstored:
                self._announce(self.database.add(self._unstored[0]))
                self._unstored.popleft()

    def _test_backend(self) -> None:
        try:
            check_known_answer(self.inspector.backend, self.inspector.model)
        except BackendError as error:
            self._backend_problem = str(error)
            if isinstance(error, BackendLostError) and not self._lost:
                self._lost = error  # Only a new process can use the GPU: stop in order, then fail.
                signal.raise_signal(signal.SIGTERM)
        else:
            self._backend_problem = None
