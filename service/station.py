"""The station: it puts the parts together, and says whether they can judge a plate."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Self

from camera.feed import Feed
from engines.model import load_model
from engines.pipeline import Inspector, Options
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Fault, Provenance, Result
from service.config import DATABASE, Config
from service.data_folder import holding
from service.files import inspect_file
from service.line.changeover import Changeover, Setup
from service.line.faults import FAULT_CODES
from service.line.handshake import Handshake
from service.line.loop import LineLoop
from service.line.recorder import Listener, Recorder
from service.metrics import Metrics
from service.mqtt import Publisher
from service.notices import Notice
from service.panels import Panel, Pass
from service.proof.prover import Prover
from service.store.database import Database, StoreError
from service.store.evidence import Evidence
from service.store.search import Search
from service.store.token import load_token

if TYPE_CHECKING:
    from service.plc.link import PlcLink

_log = logging.getLogger(__name__)
_STORING_S = 0.25
"""The part of the budget kept back for judging and storing a panel that runs out of time."""


class Station:
    """As a context, it runs the source's process, the line's thread, and the links to the plant."""

    def __init__(self, config: Config, announce: Listener = lambda _: None) -> None:
        self.config = config
        self.listeners: set[Listener] = {announce}
        """Each hears of every panel once its record is on disk. None may block."""
        self.stopping = threading.Event()
        """Once it is set, the station is not ready, and its owner must leave its context."""
        self.plc: PlcLink | None = None
        self._publisher: Publisher | None = None
        self._refused_reload: str | None = None
        model = load_model(config.model)
        self.changeover = Changeover(config, model)
        with ExitStack() as parts:
            parts.enter_context(holding(config.data_dir))
            # Compiling the networks takes longest, and leaves the interpreter free.
            with ThreadPoolExecutor(1, thread_name_prefix="loading") as pool:
                loading = pool.submit(Inspector, model, config.backend)
                try:
                    self._open_store(parts)
                    source = self.changeover.current.source
                    budget_s = config.budget_s - min(_STORING_S, config.budget_s / 10)
                    self.feed = Feed(source, config.ring_height, budget_s) if source else None
                finally:
                    self.inspector = parts.enter_context(loading.result())
            self._connect_line(parts)
            self._parts = parts.pop_all()

    def __enter__(self) -> Self:
        with self._parts:
            self._start(self._parts)
            self._parts = self._parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """A panel that has fully arrived is finished; one that is still arriving is ERROR."""
        self.stopping.set()
        self._parts.close()
        if self._loop.lost:
            raise self._loop.lost

    @property
    def notices(self) -> tuple[Notice, ...]:
        """All that needs someone's hand; first what withholds Ready."""
        problems = (
            ("stopping", "the station is stopping" if self.stopping.is_set() else None),
            ("backend", self._loop.backend_problem),
            ("camera", self.feed.problem if self.feed else None),
            ("store", self._recorder.problem),
            ("loop", None if self.moving else "the station loop is not running"),
        )
        disorder = self.handshake.out_of_step if self.plc and self.handshake else None
        remedy = "empty the path to the camera, then have the PLC pulse Path clear"
        alarms = (
            *(("optics", alarm) for alarm in self._loop.optics_alarms),
            ("reload", self._refused_reload),
            ("plc", self.plc.problem if self.plc else None),
            ("out_of_step", disorder and f"{disorder}: {remedy}"),
            ("mqtt", self._publisher.problem if self._publisher else None),
        )
        notices = [
            Notice(code=code, message=message, blocks=blocks)
            for blocks, group in ((True, problems), (False, alarms))
            for code, message in group
            if message
        ]
        return tuple(sorted(notices + self.prover.notices, key=lambda notice: not notice.blocks))

    @property
    def problems(self) -> list[str]:
        """Why no plate can be judged now; empty when one can."""
        return [notice.message for notice in self.notices if notice.blocks]

    @property
    def alarms(self) -> tuple[str, ...]:
        """What needs someone's hand, though plates can still be judged."""
        return tuple(notice.message for notice in self.notices if not notice.blocks)

    @property
    def moving(self) -> bool:
        """Whether the pipeline makes progress, or is idle and would."""
        return self._loop.moving

    @property
    def recipes(self) -> dict[str, Recipe]:
        """All that an upload may name."""
        return self.changeover.book

    @property
    def provenance(self) -> Provenance:
        return self._provenance(self.changeover.current.recipe)

    def reload(self) -> None:
        """Read the recipes again. If one is bad, the old ones stay and an alarm says so."""
        try:
            self.changeover.reload()
        except (InputError, OSError) as error:
            self._refused_reload = f"the recipes were not reloaded: {error}"
            _log.error("%s", self._refused_reload)
        else:
            self._refused_reload = None
            _log.info("the recipes were reloaded")

    def trigger(self, part_id: str | None) -> str | None:
        """Scan a panel now, or say why not. Raises SourceDownError."""
        if self.handshake and self.config.triggers_camera:
            return self.handshake.trigger(part_id)
        return 'this station has no camera with framing = "software"'

    def inspect_upload(
        self, path: Path, recipe: Recipe, part: Pass, bit_depth: int | None
    ) -> Panel:
        """Raises StoreError, and InputError for a recipe that does not suit the model."""
        self.inspector.model.check_recipe(recipe)
        distrusted = self.prover.sensitivity.miss is not None
        options = Options(dense=self.config.dense or distrusted, background=True)
        inspection = inspect_file(self.inspector, path, recipe, options, bit_depth)
        self._loop.watch_backend(inspection)
        panel = self._recorder.store(inspection, part, inspection.result.seconds)
        self.evidence.save(panel.id, inspection)
        self._recorder.tell(panel)
        return panel

    def _open_store(self, parts: ExitStack) -> None:
        config = self.config
        self.token = load_token(config.data_dir)
        self.database = parts.enter_context(closing(Database(config.data_dir / DATABASE)))
        evidence = Evidence(config.data_dir / "evidence", config.evidence, self.database)
        self.evidence = parts.enter_context(closing(evidence))
        if config.mqtt:
            self._publisher = publisher = Publisher(config.mqtt, config.name, self.database)
            self.listeners.add(lambda _: publisher.wake())
        self.changeover.keep_versions(self.database)

    def _connect_line(self, parts: ExitStack) -> None:
        config, feed = self.config, self.feed
        self.prover = prover = Prover(config, self.inspector)
        self.metrics = metrics = Metrics(
            feed,
            config.budget_s,
            self.provenance,
            lambda: not self.problems,
            name=config.name,
            fault_codes=FAULT_CODES,
        )
        metrics.watch_evidence(self.evidence)
        metrics.watch_proof(prover, lambda: self.changeover.current.recipe)
        prover.changed = lambda: setattr(metrics, "line", self.provenance)
        recorder = Recorder(self.database, metrics, self.listeners)
        self._recorder = parts.enter_context(closing(recorder))
        self.changeover.changed = self._change_over
        self.handshake: Handshake | None = None
        line = None
        if feed:
            self.handshake = Handshake(
                config, feed, self.changeover, recorder, self._error, lambda: self.problems
            )
            line = feed, self.handshake
        self._loop = LineLoop(
            line, self.inspector, prover, recorder, self.evidence, metrics, self.stopping.set
        )

    def _start(self, parts: ExitStack) -> None:
        """The parts stop in the opposite order, so the PLC and the broker hear the last verdict."""
        if self._publisher:
            self.metrics.watch_mqtt(parts.enter_context(self._publisher))
        interrupted = self._recover()
        if self.config.plc and self.handshake:
            from service.plc.link import PlcLink

            self.plc = link = PlcLink(self.config.plc, self, self.handshake, interrupted)
            parts.enter_context(link)
            self.metrics.watch_plc(lambda: not link.problem)
        if self.handshake:
            parts.callback(self.handshake.close)
        parts.enter_context(self.prover)
        self._loop.start()
        parts.callback(self._loop.stop)
        if self.feed:
            self.feed.start()
            parts.callback(self.feed.stop)

    def _recover(self) -> list[Panel]:
        """The panels that were in flight when the station died, now stored as ERROR."""
        try:
            interrupted = self.database.recover()
        except StoreError as error:
            raise InputError(f"{self.config.data_dir}: {error}") from error
        for panel in interrupted:
            self._recorder.tell(panel)
        if self.handshake:
            last = self.database.search(Search(origin="line", limit=20)).items
            self.handshake.resume_after(*last)
        return interrupted

    def _change_over(self, setup: Setup) -> None:
        if self.feed and setup.source:
            self.feed.replace(setup.source)
        self.metrics.line = self._provenance(setup.recipe)
        _log.info("the line's recipe is %s (%s)", setup.recipe.name, setup.recipe.sha256[:12])

    @property
    def _simulated(self) -> bool:
        return bool(self.config.camera and self.config.camera.simulated)

    @property
    def _options(self) -> Options:
        return Options(self.prover.dense)

    def _provenance(self, recipe: Recipe) -> Provenance:
        return self.inspector.provenance(recipe, self._options, self._simulated)

    def _error(self, fault: Fault, recipe: Recipe) -> Result:
        return self.inspector.refusal(fault, recipe, self._options, self._simulated).result
