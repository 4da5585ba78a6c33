"""One plate's trial: its sampled tiles go through the line's own back end again."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from engines.pipeline import Inspector, Options
from inspection.detections import Detection, detections_in
from inspection.geometry import Box
from inspection.results import Result
from inspection.rows import Pixels
from service.proof.probes import Probe, Stamp, limit_px
from service.proof.sampling import Sample, Tile

_RANK = 9
"""After the line's work and the uploads'."""
_CLEARANCE_PX = 12
_FAINTEST, _HALVINGS = 0.06, 7
_PAIRS = 3
_UNDERSIZE = 0.8
"""A detector's box is a little inexact."""


class Outcome(StrEnum):
    FOUND = "F"
    MISSED = "M"
    SCREENED_OUT = "S"
    NO_ROOM = "-"


class Audit(NamedTuple):
    tiles: int
    missed: Detection | None
    tile_s: float
    """What the detector took for one tile."""


class Trial:
    """For one thread. `turn` is called before each tile, and returns once the line is idle."""

    def __init__(
        self, inspector: Inspector, sample: Sample, result: Result, turn: Callable[[], None]
    ) -> None:
        self._inspector, self._sample, self._turn = inspector, sample, turn
        recipe, region = sample.recipe, result.coverage.region_xyxy
        assert region
        request = inspector.request(recipe, Options(dense=result.provenance.dense))
        self._request = replace(request, rank=_RANK)
        self._least_score = (recipe.thresholds or inspector.model.card.thresholds).review
        self._known = [found.box_xyxy for found in result.defects]
        self._known += [anomaly.box_xyxy for anomaly in result.anomalies]
        self._ignored = [area.in_pixels(region, recipe.mm_per_px) for area in recipe.ignored]
        self._last_s = 0.0

    def audit(self) -> Audit:
        """Look for a defect that counts in the tiles that the screen cleared."""
        seconds, missed = [], None
        for tile in (tile for tile in self._sample.tiles if tile.screened_out):
            found = self._detect(tile.pixels, tile.box, screened=False) or []
            seconds.append(self._last_s)
            counted = (d for d in found if self._counts(d) and self._seen_mirrored(d, tile))
            missed = missed or next(counted, None)
        return Audit(len(seconds), missed, statistics.median(seconds or [0]))

    def outcome(self, probe: Probe, blur_px: float) -> Outcome:
        placed = self._place(probe)
        return self._try(*placed, blur_px) if placed else Outcome.NO_ROOM

    def blur_costs(self, probes: Sequence[Probe], blur_px: float, tolerated: float) -> bool:
        """Whether the thinnest probe needs over `tolerated` more contrast than it would if sharp.

        Both are painted on the same pixels, so the look of this plate cancels out.
        """
        thinnest = min(probes, key=lambda probe: probe.width_px)
        lost = 0
        for tile, stamp in filter(None, (self._place(thinnest) for _ in range(_PAIRS))):
            if least := self._least_contrast(tile, stamp):
                stronger = replace(stamp, contrast=least * (1 + tolerated))
                lost += self._try(tile, stronger, blur_px) != Outcome.FOUND
        return 2 * lost > _PAIRS

    def _least_contrast(self, tile: Tile, stamp: Stamp) -> float | None:
        """At which the sharp probe is found, to within 2%."""
        low, high, least = _FAINTEST, 1.0, None
        for _ in range(_HALVINGS):
            middle = math.sqrt(low * high)
            contrast = math.copysign(middle, stamp.contrast)
            if self._try(tile, replace(stamp, contrast=contrast), 0) == Outcome.FOUND:
                high, least = middle, contrast
            else:
                low = middle
        return least if low > _FAINTEST else None

    def _place(self, probe: Probe) -> tuple[Tile, Stamp] | None:
        """Wholly in a tile, and clear of all that was found there or is not inspected."""
        rng, tiles = self._sample.rng, self._sample.tiles
        shuffled = (tiles[index] for index in rng.permutation(len(tiles)))
        # A tile that passes the screen anyway would not put the screen to the test.
        for tile in sorted(shuffled, key=lambda tile: not tile.screened_out):
            for stamp in Stamp.tries(probe, (tile.box.width, tile.box.height), rng):
                box = stamp.box.moved(tile.box.left, tile.box.top).grown(_CLEARANCE_PX)
                taken = any((box & other).area for other in (*self._known, *self._ignored))
                if tile.box.holds(box) and not taken:
                    return tile, stamp
        return None

    def _try(self, tile: Tile, stamp: Stamp, blur_px: float) -> Outcome:
        self._turn()
        found = self._detect(stamp.on(tile.pixels, blur_px), tile.box, screened=True)
        if found is None:
            return Outcome.SCREENED_OUT
        box = stamp.box.moved(tile.box.left, tile.box.top)
        return Outcome.FOUND if any((d.box & box).area for d in found) else Outcome.MISSED

    def _detect(self, pixels: Pixels, box: Box, screened: bool) -> list[Detection] | None:
        """What the line would list. None if the screen clears the tile."""
        self._turn()
        request = self._request if screened else replace(self._request, screen_threshold=None)
        model, started_s = self._inspector.model, time.monotonic()
        candidates = self._inspector.backend.scan(pixels, (0,), request)[0].result().candidates
        self._last_s = time.monotonic() - started_s
        if candidates is None:
            return None
        strong = candidates[candidates[:, 4] >= self._least_score]
        return detections_in(box, strong, model.classes, bool(model.card.diou_nms))

    def _counts(self, detection: Detection) -> bool:
        """Another tile may have shown it, and the screen promises nothing below the limit."""
        box, model = detection.box, self._inspector.model
        limit = limit_px(
            model.card.classes[model.classes.index(detection.kind)], self._sample.recipe
        )
        return not (
            (limit and math.hypot(box.width, box.height) < _UNDERSIZE * limit[0])
            or any((box & known).area for known in self._known)
            or any(area.holds(box) for area in self._ignored)
        )

    def _seen_mirrored(self, detection: Detection, tile: Tile) -> bool:
        """A defect is still one in a mirror. The detector's rare mistakes mostly are not."""
        found = self._detect(np.fliplr(tile.pixels).copy(), tile.box, screened=False) or []
        across, box = tile.box.left + tile.box.right, detection.box
        mirrored = Box(across - box.right, box.top, across - box.left, box.bottom)
        return any((d.box & mirrored).area for d in found)
