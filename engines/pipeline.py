"""The one path from rows to a verdict. The live line, files, uploads and evaluation all take it."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from engines.backends.choice import open_backend
from engines.backends.cpu_network import load_network
from engines.backends.protocol import Backend, BackendError, Request, check_scores
from engines.crops import Crop, Crops
from engines.known_answer import check_known_answer
from engines.model import OUTLINER, Model
from engines.sweep import Band, sweep
from engines.workers import Workers, usable_cores
from inspection.appearance import FAULT_CODES as APPEARANCE_FAULTS
from inspection.appearance import Appearance
from inspection.detections import Detection, detections_in
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Anomaly, Coverage, Fault, Provenance, Result, Verdict
from inspection.rows import Pixels, Rows, RowsMissingError, Strip
from inspection.rules import judge
from inspection.stitching import stitch
from inspection.tiling import Grid
from inspection.tracing import WINDOW_PX, Tracer

_log = logging.getLogger(__name__)

FAULT_CODES = ("backend", "bad_input", "deadline", "internal", "overflow", *APPEARANCE_FAULTS)
MAX_DETECTIONS = 200_000
"""On one panel. Past it the inspection stops, and the panel is NG or ERROR."""


@dataclass(frozen=True)
class Options:
    dense: bool = False
    min_score: float | None = None
    """Lists defects from this score on, and implies `dense`. The verdict does not change."""
    deadline_s: float | None = None
    """On the clock of time.monotonic()."""
    background: bool = False
    """Yield the cores to every inspection that is not in the background."""


@dataclass(frozen=True)
class Inspection:
    result: Result
    thumbnail: NDArray[np.uint8] | None = None
    """Of the region that the result's coverage names."""
    crops: tuple[Crop | None, ...] = ()
    """One for each of the result's defects."""


@dataclass
class _Tally:
    """What has been seen of one panel so far."""

    detections: list[Detection] = field(default_factory=list)
    crops: Crops = field(default_factory=Crops)
    rows: int = 0
    tiles: int = 0
    to_detector: int = 0
    overflowed: int = 0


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
        thresholds = recipe.thresholds or card.thresholds
        request = self._request(recipe, options)
        tally, grid, tracer, appearance = _Tally(), None, None, None
        faults: list[Fault] = []
        try:
            _check_roi(recipe, rows)
            appearance = Appearance(rows, recipe, card.appearance)
            grid = Grid(appearance.locate(), card.tile_px, recipe.overlap_px)
            tracer = Tracer(grid.region, partial(self._outline, request.rank - 1))
            bands = sweep(
                rows, grid, self.backend, request, appearance, self._workers, options.deadline_s
            )
            with closing(bands):  # type: ignore[type-var]
                strip = Strip()
                for band in bands:
                    strip.extend(band.box, band.pixels, keep_rows=max(card.tile_px, WINDOW_PX))
                    found = self._count(band, grid, tally)
                    tracer.trace(
                        strip, (d.box for d in found if d.kind in self.model.outlined_kinds)
                    )
                    tally.crops.cut(strip, (d for d in found if d.score >= thresholds.review))
                    rows.release(strip.box.top)
        except Exception as error:
            faults.append(_fault(error))

        outlines = tracer.outlines() if tracer else []
        stitched = stitch(
            tally.detections, outlines, self.model.outlined_kinds, thresholds, recipe.mm_per_px
        )
        defects = tuple(defect for defect, _ in stitched)
        anomalies: tuple[Anomaly, ...] = ()
        if appearance and not faults:
            try:
                findings = appearance.finish([d for d in defects if d.score >= thresholds.review])
                anomalies, faults = findings.anomalies, list(findings.faults)
                rows.release(rows.height)
                rows.confirm()
                _check_deadline(options)
            except Exception as error:
                faults.append(_fault(error))
        rows.release(rows.height)

        coverage = _coverage(tally, grid, healthy=not faults)
        if tally.overflowed:
            message = f"{tally.overflowed} tiles held more candidates than can be listed"
            faults.append(Fault(code="overflow", message=message))
        verdict, reasons = judge(
            defects, anomalies, faults, coverage, recipe, thresholds, card.proven
        )
        result = Result(
            verdict=verdict,
            reasons=reasons,
            seconds=round(time.monotonic() - started_s, 4),
            defects=defects,
            anomalies=anomalies,
            faults=tuple(faults),
            coverage=coverage,
            provenance=self.provenance(recipe, options, rows.simulated),
        )
        thumbnail = appearance.thumbnail() if appearance and tally.rows else None
        return Inspection(result, thumbnail, tuple(tally.crops.of(d) for _, d in stitched))

    def refusal(self, fault: Fault, recipe: Recipe, options: Options | None = None) -> Inspection:
        """The ERROR for a panel whose rows could not even be opened."""
        provenance = self.provenance(recipe, options or Options())
        return Inspection(
            Result(
                verdict=Verdict.ERROR,
                reasons=(fault.message,),
                seconds=0,
                faults=(fault,),
                provenance=provenance,
            )
        )

    def _request(self, recipe: Recipe, options: Options) -> Request:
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
        return Request(least_score, threshold, rank=3 if options.background else 1)

    def provenance(self, recipe: Recipe, options: Options, simulated: bool = False) -> Provenance:
        return Provenance(
            model=self.model.card.name,
            model_sha256=self.model.sha256,
            recipe=recipe.name,
            recipe_sha256=recipe.sha256,
            backend=self.backend.name,
            dense=self._request(recipe, options).screen_threshold is None,
            simulated_camera=simulated,
            simulated_model=self.model.card.trained_on.simulated_only,
        )

    def _count(self, band: Band, grid: Grid, tally: _Tally) -> list[Detection]:
        """Add a finished band to the tally, and give its detections."""
        first = len(tally.detections)
        for tile, scan in zip(grid.tiles(band.box), band.scans, strict=True):
            candidates, overflowed = scan.result()
            tally.tiles += 1
            if candidates is not None:
                tally.to_detector += 1
                tally.overflowed += overflowed
                tally.detections += detections_in(tile, candidates, self.model.classes)
        band.survey.result()
        tally.rows = band.box.bottom - grid.region.top
        if len(tally.detections) > MAX_DETECTIONS:
            raise OverflowError(
                f"more than {MAX_DETECTIONS} detections; the rest was not inspected"
            )
        return tally.detections[first:]

    def _outline(self, rank: int, windows: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        def cover(window: Pixels) -> NDArray[np.float32]:
            output = self._outliner(window)
            check_scores(output, "outliner")
            return output.copy()

        jobs = [self._workers.submit(rank, partial(cover, window)) for window in windows]
        return [job.result() for job in jobs]


def _check_roi(recipe: Recipe, rows: Rows) -> None:
    frame = Box(0, 0, rows.width, rows.height)
    if recipe.roi and recipe.roi.box | frame != frame:
        raise InputError(
            f"the image is {rows.width} x {rows.height} px, too small for the region of recipe "
            f"{recipe.name}, which ends at ({recipe.roi.box.right}, {recipe.roi.box.bottom})"
        )


def _check_deadline(options: Options) -> None:
    if options.deadline_s is not None and time.monotonic() > options.deadline_s:
        raise TimeoutError


def _coverage(tally: _Tally, grid: Grid | None, healthy: bool) -> Coverage:
    if grid is None:
        return Coverage()
    return Coverage(
        rows=tally.rows,
        tiles=tally.tiles,
        tiles_to_detector=tally.to_detector,
        rows_expected=grid.region.height,
        tiles_expected=len(grid),
        tiles_overflowed=tally.overflowed,
        region_xyxy=grid.region,
        healthy=healthy,
    )


def _fault(error: Exception) -> Fault:
    match error:
        case RowsMissingError():
            return error.fault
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
