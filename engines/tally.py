"""What has been seen of one panel so far."""

from engines.crops import Crops
from engines.model import Model
from engines.sweep import Band
from inspection.detections import Detection, detections_in
from inspection.recipes import Scale, Thresholds
from inspection.results import Coverage
from inspection.rows import Strip
from inspection.stitching import Stitched, stitch
from inspection.tiling import Grid
from inspection.tracing import WINDOW_PX, Outliner, Tracer

MAX_DETECTIONS = 200_000
"""On one panel, from the review threshold on. Past it the panel is NG or ERROR."""
MAX_WEAK = 300
"""In one tile, below the review threshold. These never touch a verdict."""


class Tally:
    def __init__(
        self, grid: Grid, model: Model, thresholds: Thresholds, outliner: Outliner
    ) -> None:
        self._grid, self._model, self._thresholds = grid, model, thresholds
        self._strip, self._tracer = Strip(), Tracer(grid.region, outliner)
        self._detections: list[Detection] = []
        self._rows = self._tiles = self._to_detector = self._overflowed = self._listed = 0
        self.crops = Crops()

    @property
    def first_row_needed(self) -> int:
        return self._strip.box.top

    def add(self, band: Band) -> None:
        """Take in the next finished band. Raises whatever one of its jobs raised."""
        found = self._detections_of(band)
        self._detections += found
        band.survey.result()
        self._strip.extend(band.box, band.pixels, keep_rows=max(self._grid.tile_px, WINDOW_PX))
        outlined = (d.box for d in found if d.kind in self._model.outlined_kinds)
        self._tracer.trace(self._strip, outlined)
        listed = [detection for detection in found if detection.score >= self._thresholds.review]
        self.crops.cut(self._strip, listed)
        self._rows = band.box.bottom - self._grid.region.top
        self._listed += len(listed)
        if self._listed > MAX_DETECTIONS:
            raise OverflowError(f"over {MAX_DETECTIONS} detections; the rest was not inspected")

    def defects(self, scale: Scale) -> list[Stitched]:
        outlines, kinds = self._tracer.outlines(), self._model.outlined_kinds
        return stitch(self._detections, outlines, kinds, self._thresholds, scale)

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
                found += detections_in(tile, candidates[: strong + MAX_WEAK], self._model.classes)
        return found
