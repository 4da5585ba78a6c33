"""The one path from rows to a verdict. The live line, files, uploads and evaluation all take it."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engines.backends.choice import open_backend
from engines.backends.cpu_network import load_network
from engines.backends.protocol import Backend, BackendError, Request, check_scores
from engines.crops import Crop, Crops
from engines.deadline import Deadline, GaveWayError
from engines.known_answer import check_known_answer
from engines.model import OUTLINER, Model
from engines.stopwatch import STAGES as STAGES
from engines.stopwatch import Stopwatch, TimedRows
from engines.sweep import Band, sweep
from engines.tally import Tally
from engines.workers import Workers, usable_cores
from inspection.appearance import FAULT_CODES as APPEARANCE_FAULTS
from inspection.appearance import Appearance, Findings
from inspection.candidates import least_kept
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Coverage, Fault, Provenance, Result, Verdict
from inspection.rows import Pixels, Rows, RowsMissingError
from inspection.rules import judge
from inspection.stitching import Stitched, unmeasured
from inspection.tiling import Grid
from inspection.tracing import WINDOW_PX

_log = logging.getLogger(__name__)

FAULT_CODES = (
    *("backend", "bad_input", "deadline", "gave_way", "internal", "overflow"),
    *APPEARANCE_FAULTS,
)
LIVE_CROPS = 300
"""For one panel with a deadline. Writing more would slow the next plate."""


@dataclass(frozen=True)
class Options:
    dense: bool = False
    min_score: float | None = None
    """Lists defects from this score on, and implies `dense`. The verdict does not change."""
    deadline_s: float | None = None
    """On the clock of time.monotonic()."""
    in_the_way: Callable[[], bool] | None = None
    """Whether the next panel is being held up. A filthy plate is then judged as far as it got."""
    background: bool = False
    """Yield the cores to every inspection that is not in the background."""
    witness: Callable[[Grid, Band, Rows], None] | None = None
    """Is shown each finished band while its rows are held. It must be quick, and not raise."""


@dataclass(frozen=True)
class Inspection:
    result: Result
    thumbnail: NDArray[np.uint8] | None = None
    """Of the region that the result's coverage names."""
    crops: tuple[Crop | None, ...] = ()
    """One for each of the result's defects."""
    light_level: float | None = None
    """The plate's median grey level, if it was measured."""
    sharpness: float | None = None
    stage_s: Mapping[str, float] = field(default_factory=dict)
    """The seconds of each of `STAGES`. Empty if no row was read."""


class Inspector:
    """A model, loaded and tested. Threads may inspect at once. `close` stops its workers."""

    def __init__(
        self,
        model: Model,
        backend: str | Callable[[Model, Workers], Backend] = "auto",
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.threads = threads or usable_cores()
        self._workers = Workers(self.threads)
        make_backend = partial(open_backend, backend) if isinstance(backend, str) else backend
        self.backend = make_backend(model, self._workers)
        try:
            self._outliner = load_network(model, OUTLINER, WINDOW_PX, self.threads)
            check_known_answer(self.backend, model)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.backend.close()
        self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def inspect(self, rows: Rows, recipe: Recipe, options: Options | None = None) -> Inspection:
        """Judge one panel. Whatever goes wrong with its rows or the back end is in the result.

        Raises InputError only for a recipe that does not suit the model.
        """
        started_s, options, card = time.monotonic(), options or Options(), self.model.card
        self.model.check_recipe(recipe)
        thresholds, request = recipe.thresholds or card.thresholds, self.request(recipe, options)
        timed, deadline = Stopwatch(), Deadline(options.deadline_s, options.in_the_way)
        rows = TimedRows(rows, timed)
        appearance, tally = Appearance(rows, recipe, card.appearance), None
        faults: list[Fault] = []
        with _noted_in(faults):
            _check_roi(recipe, rows)
            with timed("appearance"):
                grid = Grid(appearance.locate(), card.tile_px, recipe.overlap_px)
            outliner = partial(self._outline, request.rank - 1, deadline)
            kept = Crops(None if options.deadline_s is None else LIVE_CROPS)
            tally = Tally(grid, self.model, thresholds, outliner, deadline, kept, options.min_score)
            jobs = self.backend, request, appearance, self._workers, deadline
            with timed("detect"), closing(sweep(rows, grid, *jobs)) as bands:
                for band in bands:
                    with timed("trace"):
                        tally.add(band)
                    if options.witness:
                        options.witness(grid, band, rows)
                    rows.release(tally.first_row_needed)
        rows.release(rows.height if faults else grid.region.bottom)

        with timed("stitch"):
            stitched = _stitched_in_time(tally, recipe, faults) if tally else []
        findings = Findings()
        if not faults:
            with _noted_in(faults), timed("appearance"):
                findings = appearance.finish(
                    [d for d, _ in stitched if d.score >= thresholds.review]
                )
                faults += findings.faults
                rows.release(rows.height)
                rows.confirm()
                Deadline(options.deadline_s).check()
        rows.release(rows.height)

        stitched = [found for found in stitched if found.defect not in findings.rims]
        defects = tuple(defect for defect, _ in stitched)
        coverage = tally.coverage(healthy=not faults) if tally else Coverage()
        if coverage.tiles_overflowed:
            message = f"{coverage.tiles_overflowed} tiles held more candidates than can be listed"
            faults.append(Fault(code="overflow", message=message))
        top = coverage.region_xyxy.top if coverage.region_xyxy else 0
        anomalies = (*findings.anomalies, *unmeasured(stitched, thresholds, top))
        with timed("rules"):
            judged = judge(defects, anomalies, faults, coverage, recipe, thresholds, card.proven)
        whole = None if faults else tally
        candidates, candidates_from = whole.candidates(recipe.mm_per_px) if whole else ((), None)
        thumbnail = appearance.thumbnail() if coverage.rows else None
        result = Result(
            verdict=judged.verdict,
            reasons=judged.reasons,
            grounds=judged.grounds,
            candidates=candidates,
            candidates_from=candidates_from,
            seconds=round(time.monotonic() - started_s, 4),
            defects=defects,
            anomalies=anomalies,
            faults=tuple(faults),
            coverage=coverage,
            provenance=self.provenance(recipe, options, rows.simulated),
        )
        crops = tuple(tally.crops.of(clearest) for _, clearest in stitched) if tally else ()
        level = findings.light_level or None
        sharpness = findings.sharpness if level else None
        return Inspection(result, thumbnail, crops, level, sharpness, timed.stage_s)

    def refusal(
        self, fault: Fault, recipe: Recipe, options: Options | None = None, simulated: bool = False
    ) -> Inspection:
        """The ERROR for a panel whose rows could not even be opened."""
        provenance = self.provenance(recipe, options or Options(), simulated)
        return Inspection(
            Result(
                verdict=Verdict.ERROR,
                reasons=(fault.message,),
                seconds=0,
                faults=(fault,),
                provenance=provenance,
            )
        )

    def request(self, recipe: Recipe, options: Options) -> Request:
        """What the back end is asked for each tile."""
        card = self.model.card
        least_score = min(
            (recipe.thresholds or card.thresholds).review,
            1 if options.min_score is None else options.min_score,
        )
        # The screen was proven only on defects that reach the model's own threshold.
        dense = (
            options.dense or options.min_score is not None or least_score < card.thresholds.review
        )
        threshold = card.screen.threshold if self.backend.screens and not dense else None
        least_score = min(least_score, least_kept(card.thresholds))
        return Request(least_score, threshold, rank=3 if options.background else 1)

    def provenance(self, recipe: Recipe, options: Options, simulated: bool = False) -> Provenance:
        return Provenance(
            model=self.model.card.name,
            model_sha256=self.model.sha256,
            recipe=recipe.name,
            recipe_sha256=recipe.sha256,
            backend=self.backend.name,
            dense=self.request(recipe, options).screen_threshold is None,
            simulated_camera=simulated,
            simulated_model=self.model.card.trained_on.simulated_only,
        )

    def _outline(
        self, rank: int, deadline: Deadline, windows: Sequence[Pixels]
    ) -> list[NDArray[np.float32]]:
        def cover(window: Pixels) -> NDArray[np.float32]:
            output = self._outliner(window)
            check_scores(output, "outliner")
            return output

        jobs = [self._workers.submit(rank, partial(cover, window)) for window in windows]
        try:
            deadline.wait(jobs)
        finally:
            for job in jobs:
                job.cancel()
        return [job.result() for job in jobs]


def _stitched_in_time(tally: Tally, recipe: Recipe, faults: list[Fault]) -> list[Stitched]:
    """All defects; or some, and then there is a fault."""
    try:
        return tally.defects(recipe.mm_per_px)
    except TimeoutError as error:
        if _fault(error) not in faults:
            faults.append(_fault(error))
        return tally.some_defects(recipe.mm_per_px)


def _check_roi(recipe: Recipe, rows: Rows) -> None:
    frame = Box(0, 0, rows.width, rows.height)
    if recipe.roi and not frame.holds(recipe.roi.box):
        raise InputError(
            f"the image is {rows.width} x {rows.height} px, too small for the region of recipe "
            f"{recipe.name}, which ends at ({recipe.roi.box.right}, {recipe.roi.box.bottom})"
        )


@contextmanager
def _noted_in(faults: list[Fault]) -> Iterator[None]:
    """Whatever goes wrong inside becomes a fault, so the panel still gets its verdict."""
    try:
        yield
    except Exception as error:
        faults.append(_fault(error))


def _fault(error: Exception) -> Fault:
    match error:
        case RowsMissingError():
            return error.fault
        case GaveWayError():
            message = "the plate has too many defects to list before the next one"
            return Fault(code="gave_way", message=message)
        case TimeoutError():
            return Fault(code="deadline", message="the deadline passed before the panel was judged")
        case InputError():
            return Fault(code="bad_input", message=str(error))
        case BackendError():
            return Fault(code="backend", message=str(error))
        case OverflowError():
            return Fault(code="overflow", message=str(error))
    _log.error("the inspection failed", exc_info=error)
    return Fault(code="internal", message=f"the inspection failed: {error!r}")
