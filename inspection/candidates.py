"""Detections too weak to be listed. They are kept aside, so a replay can try a lower threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from inspection.detections import DUPLICATE_IOU, Detection
from inspection.geometry import BoxIndex
from inspection.groups import connected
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
        """Those of one kind that touch are one, and are left out if they touch what is `listed`."""
        if not self._kept:
            return ()
        own: BoxIndex[int] = BoxIndex()
        links = []
        for index, detection in enumerate(self._kept):
            near = own.touching(detection.box.grown(1))
            links += [(index, other) for other in near if self._kept[other].kind == detection.kind]
            own.add(detection.box, index)
        met = ((self._kept[index], other) for other in listed for index in own.touching(other.box))
        seen = {weak for weak, other in met if _same(weak, other)}
        groups = (group for group in connected(self._kept, links) if seen.isdisjoint(group))
        return tuple(_as_one(group, scale) for group in groups)


def _as_one(group: Sequence[Detection], scale: Scale) -> Defect:
    strongest = max(group, key=lambda detection: detection.score)
    whole = replace(strongest, box=reduce(or_, (detection.box for detection in group)))
    (found,) = stitch([whole], (), (), Thresholds(review=1, reject=1), scale)
    return found.defect


def _same(weak: Detection, listed: Detection) -> bool:
    """A speck in a scratch's box is a thing of its own."""
    return weak.kind == listed.kind or weak.box.iou(listed.box) >= DUPLICATE_IOU
