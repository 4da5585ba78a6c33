"""Detections too weak to be listed. They are kept aside, so a replay can try a lower threshold."""

import math
from collections.abc import Iterable, Sequence

from inspection.detections import Detection
from inspection.geometry import Box, BoxIndex
from inspection.recipes import Scale, Thresholds
from inspection.results import Defect
from inspection.stitching import stitch

MOST_CANDIDATES = 50
"""On one panel. The strongest are kept."""


def least_kept(thresholds: Thresholds) -> float:
    """The score from which a model with these thresholds has its candidates kept."""
    return thresholds.review / 2


class Candidates:
    """They are never traced, and never stitched with what is listed, so they alter nothing."""

    def __init__(self, least_score: float) -> None:
        self.complete_from = least_score
        """No detection with this score or more is missing."""
        self._kept: list[Detection] = []

    def add(self, weak: Iterable[Detection]) -> None:
        ranked = sorted((*self._kept, *weak), key=lambda detection: -detection.score)
        self._kept = ranked[:MOST_CANDIDATES]
        if len(ranked) > MOST_CANDIDATES:
            self.lose(ranked[MOST_CANDIDATES].score)

    def lose(self, score: float) -> None:
        """Note that something with this score was not kept."""
        self.complete_from = max(self.complete_from, math.nextafter(score, 1))

    def defects(self, listed: Sequence[Detection], scale: Scale) -> tuple[Defect, ...]:
        """Without the weaker views of what is `listed`."""
        if not self._kept:
            return ()
        own: BoxIndex[Detection] = BoxIndex()
        for detection in self._kept:
            own.add(detection.box, detection)
        seen = {w for d in listed for w in own.touching(d.box) if _same(w, d.kind, d.box)}
        alike = Thresholds(review=math.ulp(0), reject=1)  # So that all are joined across seams.
        rest = [detection for detection in self._kept if detection not in seen]
        return tuple(found.defect for found in stitch(rest, (), (), alike, scale))


def _same(weak: Detection, kind: str, box: Box) -> bool:
    """A speck in a scratch's box is a thing of its own."""
    return weak.kind == kind or weak.box.iou(box) >= 0.5
