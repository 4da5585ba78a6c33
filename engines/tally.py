"""What has been seen of one panel so far."""

from collections.abc import Collection

import numpy as np

from engines.crops import Crops
from engines.deadline import Deadline
from engines.model import Model
from engines.sweep import Band
from inspection.candidates import Candidates, least_kept
from inspection.detections import Detection, detections_in
from inspection.outlines import Outline
from inspection.recipes import Scale, Thresholds
from inspection.results import Coverage, Defect
from inspection.rows import Strip
from inspection.stitching import Stitched, stitch
from inspection.tiling import Grid
from inspection.tracing import WINDOW_PX, Outliner, Tracer, whole_outlines

MAX_DETECTIONS = 200_000
"""On one panel, from the review threshold on. Past it the panel is NG or ERROR."""
MAX_WEAK = 300
"""In one tile, below the review threshold. These never touch a verdict."""
FILTHY_DETECTIONS = 64
FILTHY_PX = 1_000_000
"""Of all outlines."""

_STITCHING_S = 300e-6
"""For each detection and each piece of an outline. If it is too little, `some_defects` serves."""
_MEASURING_S = 0.7e-6
"""For each pixel of an outline. Measuring one outline cannot be interrupted."""
_REPORTING_S = 100e-6
"""For each detection: judging its defect, and storing it."""
_SOME_DETECTIONS, _SOME_PIECES, _SOME_PX = 100, 300, 100_000


class Tally:
    def __init__(
        self,
        grid: Grid,
        model: Model,
        thresholds: Thresholds,
        outliner: Outliner,
        deadline: Deadline,
        crops: Crops,
        min_score: float | None = None,
    ) -> None:
        """What scores below both the review threshold and `min_score` is only a candidate."""
        self._listed_from = min(thresholds.review, 1 if min_score is None else min_score)
        self._candidates = Candidates(least_kept(model.card.thresholds))
        self._grid, self._model, self._thresholds = grid, model, thresholds
        self._deadline, self.crops = deadline, crops
        self._strip, self._tracer = Strip(), Tracer(grid.region, outliner)
        self._detections: list[Detection] = []
        self._rows = self._tiles = self._to_detector = self._overflowed = self._listed = 0

    @property
    def first_row_needed(self) -> int:
        return self._strip.box.top

    def add(self, band: Band) -> None:
        """Take in the next finished band. Raises whatever one of its jobs raised."""
        found = self._detections_of(band)
        band.survey.result()
        self._strip.extend(band.box, band.pixels, keep_rows=max(self._grid.tile_px, WINDOW_PX))
        self.crops.cut(self._strip, (d for d in found if d.score >= self._thresholds.review))
        outlined = (d.box for d in found if d.kind in self._model.outlined_kinds)
        self._tracer.trace(self._strip, outlined, self._check_time)
        self._keep_time_back()
        self._rows = band.box.bottom - self._grid.region.top
        if self._listed > MAX_DETECTIONS:
            raise OverflowError(f"over {MAX_DETECTIONS} detections; the rest was not inspected")

    def defects(self, scale: Scale) -> list[Stitched]:
        """Raises TimeoutError if there are too many for the time that is left."""
        pieces, kinds = self._tracer.pieces, self._model.outlined_kinds
        longest_step_s = _MEASURING_S / 3 * self._tracer.pixels
        self._deadline.kept_back_s = _REPORTING_S * len(self._detections) + longest_step_s
        few = len(self._detections) <= _SOME_DETECTIONS and _are_few(pieces)
        check = (lambda: None) if few else self._deadline.check
        outlines = self._tracer.outlines(check)
        return stitch(self._detections, outlines, kinds, self._thresholds, scale, check)

    def some_defects(self, scale: Scale) -> list[Stitched]:
        """As many of the first as take no time to speak of, each only as far as it was detected."""
        chosen: list[Detection] = []
        pieces: dict[Outline, None] = {}
        for detection in self._detections[:_SOME_DETECTIONS]:
            more = pieces | dict.fromkeys(self._tracer.pieces_at(detection.box))
            if not _are_few(more):
                break
            chosen.append(detection)
            pieces = more
        outlines, kinds = whole_outlines(list(pieces)), self._model.outlined_kinds
        return stitch(chosen or self._detections[:1], outlines, kinds, self._thresholds, scale)

    def candidates(self, scale: Scale) -> tuple[tuple[Defect, ...], float]:
        """And the score from which none is missing."""
        complete_from = min(self._candidates.complete_from, self._listed_from)
        return self._candidates.defects(self._detections, scale), complete_from

    def coverage(self, healthy: bool) -> Coverage:
        return Coverage(
            rows=self._rows,
            tiles=self._tiles,
            tiles_to_detector=self._to_detector,
            rows_expected=self._grid.region.height,
            tiles_expected=len(self._grid),
            tiles_overflowed=self._overflowed,
            region_xyxy=self._grid.region,
            healthy=healthy,
        )

    def _detections_of(self, band: Band) -> list[Detection]:
        found = []
        for tile, scan in zip(self._grid.tiles(band.box), band.scans, strict=True):
            candidates, overflowed = scan.result()
            self._tiles += 1
            if candidates is not None:
                strong = int((candidates[:, 4] >= self._thresholds.review).sum())
                self._to_detector += 1
                self._overflowed += overflowed and strong == len(candidates)
                kept, by_diou = candidates[: strong + MAX_WEAK], bool(self._model.card.diou_nms)
                every = detections_in(tile, kept, self._model.classes, by_diou)
                least = float(np.float32(self._listed_from))  # As a back end compares.
                new = [detection for detection in every if detection.score >= least]
                self._candidates.add(detection for detection in every if detection.score < least)
                if len(kept) < len(candidates):
                    self._candidates.lose(float(candidates[len(kept), 4]))
                found += new
                self._detections += new
                self._listed += sum(d.score >= self._thresholds.review for d in new)
                self._check_time()
        return found

    def _check_time(self) -> None:
        self._keep_time_back()
        self._deadline.check()

    def _keep_time_back(self) -> None:
        detections, pieces = len(self._detections), len(self._tracer.pieces)
        pixels = self._tracer.pixels
        self._deadline.kept_back_s = (
            _STITCHING_S * (detections + pieces) + _REPORTING_S * detections + _MEASURING_S * pixels
        )
        self._deadline.filthy = self._listed >= FILTHY_DETECTIONS or pixels >= FILTHY_PX


def _are_few(pieces: Collection[Outline]) -> bool:
    return len(pieces) <= _SOME_PIECES and sum(len(piece.xy) for piece in pieces) <= _SOME_PX
