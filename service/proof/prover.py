"""The proof's place on the line: around each panel, and in the time between panels."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engines.pipeline import Inspection, Inspector
from inspection.grounds import Ground
from inspection.recipes import Recipe
from inspection.results import Verdict
from service.config import Config
from service.line.faults import Code
from service.notices import Notice
from service.panels import Panel
from service.proof.golden import Golden
from service.proof.plates import Check, GoldenPlate
from service.proof.sampling import PLACES, Sample
from service.proof.sensitivity import Sensitivity

_log = logging.getLogger(__name__)
_RETRY_S = 5
_STOP_WITHIN_S = 5


class _StoppedError(Exception):
    """The station stops, in the middle of a trial."""


@dataclass
class Passage:
    """What the proof wants of one panel."""

    recipe: Recipe
    golden: GoldenPlate | None
    sample: Sample | None
    check: Check | None = None


class Prover:
    """As a context, it runs one thread, which tries one sampled plate at a time.

    The line never waits for that thread, and the thread starts no tile while the line is at work.
    """

    def __init__(self, config: Config, inspector: Inspector) -> None:
        self.sensitivity, self.golden = Sensitivity(config, inspector), Golden(config.data_dir)
        self.changed: Callable[[], None] = lambda: None
        """Is called when `dense` may have changed."""
        self._dense, self._rng = config.dense, np.random.default_rng()
        self._state = threading.Condition()
        self._waiting: tuple[Sample, Panel] | None = None
        self._idle = self._stopping = False
        self._thread = threading.Thread(target=self._run, name="proof", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._state:
            self._stopping = True
            self._state.notify_all()
        self._thread.join(_STOP_WITHIN_S)
        if self.sensitivity.latest:
            self.sensitivity.saved.flush()
        self._pay_debts()

    @property
    def notices(self) -> list[Notice]:
        return [*self.golden.notices, *self.sensitivity.notices]

    @property
    def dense(self) -> bool:
        """Whether every tile of a line's panel must go to the detector."""
        return self._dense or self.sensitivity.screen_mode == "forced_dense"

    @property
    def busy(self) -> bool:
        """While it is, no further plate is sampled."""
        return self._waiting is not None

    def set_idle(self, idle: bool) -> None:
        if idle != self._idle:
            with self._state:
                self._idle = idle
                self._state.notify_all()

    def before(self, recipe: Recipe, part_id: str | None, first_row_s: float) -> Passage:
        golden = self.golden.claim(part_id, first_row_s)
        wanted = self.sensitivity.active and not (golden or self.busy)
        return Passage(recipe, golden, Sample(recipe, self._rng) if wanted else None)

    def release(self, passage: Passage, inspection: Inspection) -> Inspection:
        """The inspection as the line may hear it. A failed check is on disk before that.

        A line need not wait for Ready, so what withholds Ready must withhold OK too.
        """
        result = inspection.result
        if passage.golden:
            passage.check = check = passage.golden.check(result, passage.recipe)
            self.golden.note(passage.golden, check)
            said = f"golden plate {passage.golden.name} {'passed' if check.passed else 'failed'}"
            _log.log(logging.INFO if check.passed else logging.ERROR, "%s", said)
            verdict = Verdict.REVIEW if result.verdict == Verdict.OK else result.verdict
            ground = Ground(
                code="golden_passed" if check.passed else "golden_failed",
                message=f"{said}; do not ship it",
            )
            changes: dict[str, object] = {
                "verdict": verdict,
                "reasons": (ground.message, *result.reasons),
                "grounds": (ground, *result.grounds),
            }
        elif result.inspected and (doubt := self._doubt):
            fault = Code.NOT_READY.fault(f"the station was not ready: {doubt}")
            if result.verdict == Verdict.NG:  # The fault keeps a reviewer from passing it.
                verdict, reasons = Verdict.NG, (*result.reasons, fault.message)
            else:
                verdict, reasons = Verdict.ERROR, (fault.message, *result.reasons)
            changes = {"verdict": verdict, "reasons": reasons, "faults": (fault,)}
        else:
            return inspection
        return replace(inspection, result=result.model_copy(update=changes))

    def after(self, passage: Passage, panel: Panel | None) -> None:
        """`panel` is None if it could not be stored."""
        if panel and passage.golden and passage.check:
            self.golden.note(
                passage.golden, passage.check.model_copy(update={"panel_id": panel.id})
            )
        self.golden.finish()
        sample = passage.sample
        if panel and sample and panel.coverage.complete and len(sample.places) == PLACES:
            with self._state:
                self._waiting = sample, panel
                self._state.notify_all()

    @property
    def _doubt(self) -> str | None:
        blocking = (notice.message for notice in self.sensitivity.notices if notice.blocks)
        return self.golden.failure or next(blocking, None)

    def _run(self) -> None:
        while not self._stopping:
            with self._state:
                self._state.wait_for(lambda: self._waiting or self._stopping, _RETRY_S)
            self._pay_debts()
            if self._waiting:
                try:
                    self.sensitivity.examine(*self._waiting, self._turn)
                except _StoppedError:
                    return
                except Exception:  # The line sees for itself whether the back end works.
                    _log.exception("the probes of a plate failed")
                self.changed()
                self._waiting = None

    def _turn(self) -> None:
        with self._state:
            self._state.wait_for(lambda: self._idle or self._stopping)
        if self._stopping:
            raise _StoppedError

    def _pay_debts(self) -> None:
        for saved in (self.golden.saved, self.sensitivity.saved):
            if saved.owed:
                saved.flush()
