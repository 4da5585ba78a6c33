"""One panel on its way through the pipeline: what is known of it so far."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from engines.crops import Crop, Crops
from engines.deadline import Deadline
from engines.faults import fault_of
from engines.model import Model
from engines.spilling import spilled
from engines.stopwatch import Stopwatch, TimedRows
from engines.sweep import Band
from engines.tally import Tally
from inspection.appearance import Appearance, Findings
from inspection.geometry import Box
from inspection.recipes import Recipe
from inspection.records import InputError
from inspection.results import Coverage, Fault, Provenance, Result
from inspection.rows import Rows
from inspection.rules import judge
from inspection.stitching import Stitched, unmeasured
from inspection.tiling import Grid
from inspection.tracing import Outliner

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


class Passage:
    """Its methods are the pipeline's steps, in order."""

    def __init__(self, rows: Rows, recipe: Recipe, model: Model, options: Options) -> None:
        self._started_s, self._recipe, self._model = time.monotonic(), recipe, model
        self._options, self._thresholds = options, recipe.thresholds or model.card.thresholds
        self.timed, self.deadline = Stopwatch(), Deadline(options.deadline_s, options.in_the_way)
        self.rows = TimedRows(rows, self.timed)
        self.appearance = Appearance(self.rows, recipe, model.card.appearance, spilled)
        self._tally: Tally | None = None
        self._faults: list[Fault] = []

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._faults.append(fault_of(error))
            self.rows.release(self.rows.height)

    def locate(self) -> Grid:
        recipe, frame = self._recipe, Box(0, 0, self.rows.width, self.rows.height)
        if recipe.roi and not frame.holds(roi := recipe.roi.box):
            raise InputError(
                f"the image is {frame.width} x {frame.height} px, too small for the region of "
                f"recipe {recipe.name}, which ends at ({roi.right}, {roi.bottom})"
            )
        with self.timed("appearance"):
            return Grid(self.appearance.locate(), self._model.card.tile_px, recipe.overlap_px)

    def trace(self, grid: Grid, bands: Iterator[Band], outliner: Outliner) -> None:
        """Take in each band's detections, and follow their outlines while its rows are held."""
        options, rows = self._options, self.rows
        crops = Crops(None if options.deadline_s is None else LIVE_CROPS)
        self._tally = tally = Tally(
            grid, self._model, self._thresholds, outliner, self.deadline, crops, options.min_score
        )
        with self.timed("detect"):
            for band in bands:
                with self.timed("trace"):
                    tally.add(band)
                if options.witness:
                    options.witness(grid, band, rows)
                rows.release(tally.first_row_needed)
        rows.release(grid.region.bottom)

    def stitch(self) -> list[Stitched]:
        """All defects; or some, and then there is a fault."""
        if not self._tally:
            return []
        with self.timed("stitch"):
            try:
                return self._tally.defects(self._recipe.mm_per_px)
            except TimeoutError as error:
                if fault_of(error) not in self._faults:
                    self._faults.append(fault_of(error))
                return self._tally.some_defects(self._recipe.mm_per_px)

    def judge_appearance(self, stitched: Sequence[Stitched]) -> Findings:
        """Of a panel with no fault so far. It reads the last rows, and confirms that all came."""
        findings = Findings()
        if not self._faults:
            with self.noting_faults(), self.timed("appearance"):
                listed = [d for d, _ in stitched if d.score >= self._thresholds.review]
                findings = self.appearance.finish(listed)
                self._faults += findings.faults
                self.rows.release(self.rows.height)
                self.rows.confirm()
                Deadline(self._options.deadline_s).check()
        self.rows.release(self.rows.height)
        return findings

    def conclude(
        self, stitched: Sequence[Stitched], findings: Findings, provenance: Provenance
    ) -> Inspection:
        tally, faults = self._tally, self._faults
        recipe, thresholds, card = self._recipe, self._thresholds, self._model.card
        stitched = [found for found in stitched if found.defect not in findings.rims]
        defects = tuple(defect for defect, _ in stitched)
        coverage = tally.coverage(healthy=not faults) if tally else Coverage()
        if coverage.tiles_overflowed:
            message = f"{coverage.tiles_overflowed} tiles held more candidates than can be listed"
            faults.append(Fault(code="overflow", message=message))
        top = coverage.region_xyxy.top if coverage.region_xyxy else 0
        anomalies = (*findings.anomalies, *unmeasured(stitched, thresholds, top))
        with self.timed("rules"):
            judged = judge(defects, anomalies, faults, coverage, recipe, thresholds, card.proven)
        whole = None if faults else tally
        candidates, candidates_from = whole.candidates(recipe.mm_per_px) if whole else ((), None)
        thumbnail = self.appearance.thumbnail() if coverage.rows else None
        result = Result(
            verdict=judged.verdict,
            reasons=judged.reasons,
            grounds=judged.grounds,
            candidates=candidates,
            candidates_from=candidates_from,
            seconds=round(time.monotonic() - self._started_s, 4),
            defects=defects,
            anomalies=anomalies,
            faults=tuple(faults),
            coverage=coverage,
            provenance=provenance,
        )
        crops = tuple(tally.crops.of(clearest) for _, clearest in stitched) if tally else ()
        level = findings.light_level or None
        sharpness = findings.sharpness if level else None
        return Inspection(result, thumbnail, crops, level, sharpness, self.timed.stage_s)
