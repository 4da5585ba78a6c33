"""Turns the detections of all tiles into defects, one for each physical thing."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspection.detections import Detection
from inspection.geometry import Box, BoxIndex
from inspection.groups import connected
from inspection.measuring import measure_box, measure_outline
from inspection.outlines import Outline
from inspection.recipes import Scale, Thresholds
from inspection.results import Anomaly, Defect

_SLACK_PX = 4
_SURE_FIT = 0.5
_LEAST_FIT = 0.1
_PIXELS = Scale(across=1, along=1)

_Votes = list[tuple[Detection, float]]
"""The detections that stand for an outline, and how much each says about it."""


class Stitched(NamedTuple):
    defect: Defect
    clearest: Detection
    """The one that shows most of it."""


class CutOff(Stitched):
    """It could not be followed to its end, so it may be longer than it measures."""


def stitch(
    detections: Sequence[Detection],
    outlines: Sequence[Outline],
    outlined_kinds: Collection[str],
    thresholds: Thresholds,
    scale: Scale,
    check: Callable[[], None] = lambda: None,
) -> list[Stitched]:
    """Defects from the top down. `check` is called between small steps, and may raise to end it.

    An outline that a detection points to is one defect. A detection with no outline is never
    dropped: it keeps its box, and is joined with others only across seams.
    """
    index: BoxIndex[Outline] = BoxIndex()
    for outline in outlines:
        check()
        index.add(outline.box, outline)
    support: defaultdict[Outline, _Votes] = defaultdict(list)
    boxed = []
    view = lru_cache(maxsize=1)(partial(_View, index, check))  # Detections come tile by tile.
    for detection in detections:
        check()
        meant = view(detection.tile).meant(detection) if detection.kind in outlined_kinds else []
        for outline, weight in meant:
            support[outline].append((detection, weight))
        if not meant:
            boxed.append(detection)

    found = []
    for outline in support:
        check()
        for part, votes in _with_lumps_apart(outline, support[outline], thresholds, check):
            stitched = _from_outline(part, votes, thresholds, scale)
            found.append(CutOff(*stitched) if part.cut_off else stitched)
    for group in _joined_across_seams(boxed, thresholds, check):
        check()
        found.append(_from_boxes(group, scale))
    return sorted(found, key=lambda s: (s.defect.box_xyxy.top, s.defect.box_xyxy, s.defect.kind))


def unmeasured(found: Sequence[Stitched], thresholds: Thresholds, top: int) -> tuple[Anomaly, ...]:
    """A doubt for each defect that is cut off: no size table may pass it. It may reach to `top`."""
    return tuple(
        Anomaly(
            kind="unmeasured",
            box_xyxy=defect.box_xyxy._replace(top=top),
            detail=f"a {defect.kind} runs on above row {defect.box_xyxy.top}, where it was not "
            f"detected: it may be longer than {defect.length_mm:.2f} mm",
        )
        for defect in (each.defect for each in found if isinstance(each, CutOff))
        if defect.score >= thresholds.review
    )


class _View:
    """The outlines as one tile sees them."""

    def __init__(self, outlines: BoxIndex[Outline], check: Callable[[], None], tile: Box) -> None:
        self._seen: list[tuple[Outline, Box, int]] = []
        for outline in outlines.touching(tile.grown(_SLACK_PX)):
            check()
            if seen := outline.within(tile):
                self._seen.append((outline, seen.box, len(seen.xy)))
        self._boxes = np.array([box for _, box, _ in self._seen], np.int64).reshape(-1, 4).T

    def meant(self, detection: Detection) -> list[tuple[Outline, float]]:
        """The outlines that a detection stands for, and how much it says about each.

        That is the one that fits its box best, and any other that fits well: two parallel scratches
        can share a box. A speck that merely lies in the box is not meant.
        """
        box = detection.box.grown(_SLACK_PX)
        fits = [
            (outline, seen.grown(_SLACK_PX).iou(box), size)
            for outline, seen, size in (self._seen[i] for i in self._large_enough(box))
            if outline.box.overlaps(box) and outline.touches(box & detection.tile)
        ]
        least = min(max((fit for _, fit, _ in fits), default=0), _SURE_FIT)
        return [(outline, fit * size) for outline, fit, size in fits if fit >= least]

    def _large_enough(self, box: Box) -> NDArray[np.intp]:
        """What is far smaller than the box is not what the detector saw."""
        low, high = self._boxes[:2] - _SLACK_PX, self._boxes[2:] + _SLACK_PX
        corners = np.array(box)[:, None]
        sides = np.minimum(high, corners[2:]) - np.maximum(low, corners[:2])
        common = np.maximum(sides, 0).prod(axis=0)
        fit = common / ((high - low).prod(axis=0) + box.area - common)
        longer = (high - low).max(axis=0) - 2 * _SLACK_PX
        return np.flatnonzero((fit >= _LEAST_FIT) | (longer > _longer_side(box) / 2))


def _longer_side(box: Box) -> int:
    return max(box.width, box.height)


def _tier(detection: Detection, thresholds: Thresholds) -> int:
    return (detection.score >= thresholds.review) + (detection.score >= thresholds.reject)


def _kind(votes: _Votes, thresholds: Thresholds) -> str:
    # The tip of a scratch looks like a point to the tile that sees only the tip.
    return max(votes, key=lambda v: (v[0].score >= thresholds.review, v[0].score * v[1]))[0].kind


def _with_lumps_apart(
    outline: Outline, votes: _Votes, thresholds: Thresholds, check: Callable[[], None]
) -> Iterator[tuple[Outline, _Votes]]:
    """A speck that lies on a scratch shares its outline, but is a defect of its own."""
    kind = _kind(votes, thresholds)
    others = [d for d, _ in votes if d.kind != kind and d.score >= thresholds.review]
    length, width = measure_outline(outline, _PIXELS) if others else (0, 0)
    lumps: dict[Detection, Outline] = {}
    taken: BoxIndex[Detection] = BoxIndex()
    for other in sorted(others, key=lambda d: -d.box.area):
        check()
        if (
            _longer_side(other.box) < length / 2
            and not taken.touching(other.box)
            and (lump := outline.within(other.box.grown(1)))
            and lump.cover.sum() / _longer_side(lump.box) > 1.5 * width
        ):
            lumps[other] = lump
            taken.add(other.box, other)
    yield from ((lump, [(detection, 1.0)]) for detection, lump in lumps.items())
    if lumps:
        outline = outline.without(lump.box for lump in lumps.values())
    yield outline, [vote for vote in votes if vote[0] not in lumps]


def _from_outline(
    outline: Outline, votes: _Votes, thresholds: Thresholds, scale: Scale
) -> Stitched:
    strongest = max((detection for detection, _ in votes), key=lambda d: d.score)
    kind = _kind(votes, thresholds)
    if _longer_side(strongest.box) > 1.5 * _longer_side(outline.box) + 2:
        # The outline is only the core of what the detector saw, and would understate its size.
        return _from_boxes([strongest], scale)
    size_px = measure_outline(outline, _PIXELS)
    if scale.across == scale.along:
        size_mm = size_px.length * scale.across, size_px.width * scale.across
    else:
        size_mm = measure_outline(outline, scale)
    clearest, _ = max(votes, key=lambda vote: (_tier(vote[0], thresholds), vote[1]))
    return _stitched(kind, strongest.score, clearest, outline.box, size_px, size_mm, outlined=True)


def _from_boxes(group: list[Detection], scale: Scale) -> Stitched:
    box = reduce(or_, (detection.box for detection in group))
    size_px, size_mm = measure_box(box, _PIXELS), measure_box(box, scale)
    return _stitched(group[0].kind, group[0].score, group[0], box, size_px, size_mm, outlined=False)


def _stitched(
    kind: str,
    score: float,
    clearest: Detection,
    box: Box,
    size_px: tuple[float, float],
    size_mm: tuple[float, float],
    outlined: bool,
) -> Stitched:
    defect = Defect(
        kind=kind,
        score=score,
        box_xyxy=box,
        length_px=round(size_px[0], 1),
        width_px=round(size_px[1], 1),
        length_mm=round(size_mm[0], 4),
        width_mm=round(size_mm[1], 4),
        outlined=outlined,
    )
    return Stitched(defect, clearest)


def _joined_across_seams(
    detections: list[Detection], thresholds: Thresholds, check: Callable[[], None]
) -> Iterator[list[Detection]]:
    """Groups, strongest member first. A detection never joins one of a higher tier."""
    kept: list[Detection] = []
    index: BoxIndex[int] = BoxIndex()
    links = []
    for detection in sorted(detections, key=lambda d: -d.score):
        check()
        same = [i for i in index.touching(detection.box.grown(1)) if _continues(detection, kept[i])]
        higher = [i for i in same if _tier(kept[i], thresholds) > _tier(detection, thresholds)]
        around = (kept[i].box.grown(_SLACK_PX) for i in higher)
        if any(detection.score < thresholds.review or box.holds(detection.box) for box in around):
            continue  # It is a weaker view of the same thing.
        links += [(len(kept), i) for i in same if i not in higher]
        index.add(detection.box, len(kept))
        kept.append(detection)
    yield from connected(kept, links)


def _continues(a: Detection, b: Detection) -> bool:
    """Whether two touching detections from different tiles are the same thing."""
    if a.kind != b.kind or a.tile == b.tile:
        return False
    shared = a.tile.grown(1) & b.tile.grown(1)
    if (a.box.grown(1) & shared).iou(b.box.grown(1) & shared) >= 0.3:
        return True
    # The two boxes of a slanted scratch meet only at a corner, where each tile cuts it off.
    return _cut_toward(a, b.tile) and _cut_toward(b, a.tile)


def _cut_toward(detection: Detection, other_tile: Box) -> bool:
    beyond = detection.box.grown(_SLACK_PX) & other_tile
    return beyond.area > (beyond & detection.tile).area
