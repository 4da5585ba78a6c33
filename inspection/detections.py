"""What the detector says about one tile."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box

DUPLICATE_IOU = 0.5
"""Two boxes that overlap so much show one thing."""


@dataclass(frozen=True)
class Detection:
    """Both boxes are in the frame's coordinates."""

    kind: str
    score: float
    box: Box
    tile: Box


def detections_in(
    tile: Box, candidates: NDArray[np.float32], classes: Sequence[str], diou_nms: bool = False
) -> list[Detection]:
    """Suppress duplicates among (n, 6) candidates: xyxy in the tile, score and class index.

    Boxes are cut to `tile`, so nothing is found in padding. There is no limit on count or time.
    """
    corners = np.clip(candidates[:, :4].astype(np.float64), 0, (tile.width, tile.height) * 2)
    xywh = np.hstack((corners[:, :2], corners[:, 2:] - corners[:, :2]))
    found = []
    for index, kind in enumerate(classes):
        chosen = np.flatnonzero((candidates[:, 5] == index) & (xywh[:, 2:] > 0).all(axis=1))
        scores = candidates[chosen, 4].tolist()
        for kept in (_distinct_by_diou if diou_nms else _distinct_by_iou)(xywh[chosen], scores):
            left, top, right, bottom = (round(v) for v in corners[chosen[kept]].tolist())
            box = Box(min(left, right - 1), min(top, bottom - 1), right, bottom)
            box = box.moved(tile.left + (right == 0), tile.top + (bottom == 0))
            found.append(Detection(kind, scores[kept], box, tile))
    return found


def _distinct_by_iou(xywh: NDArray[np.float64], scores: list[float]) -> Iterable[int]:
    return cv2.dnn.NMSBoxes(xywh.tolist(), scores, 0, DUPLICATE_IOU)


def _distinct_by_diou(xywh: NDArray[np.float64], scores: list[float]) -> Iterator[int]:
    """DIoU-NMS (Zheng et al., 2020): boxes whose centres lie apart may overlap more."""
    low, size = xywh.T[:2], xywh.T[2:]
    high, centre, area = low + size, low + size / 2, size.prod(axis=0)
    left = np.argsort(np.negative(scores), kind="stable")
    while len(left):
        best, left = left[:1], left[1:]
        yield int(best[0])
        sides = np.minimum(high[:, best], high[:, left]) - np.maximum(low[:, best], low[:, left])
        shared = sides.clip(min=0).prod(axis=0)
        around = size[:, best] + size[:, left] - sides
        apart = ((centre[:, best] - centre[:, left]) ** 2).sum(axis=0) / (around**2).sum(axis=0)
        left = left[shared / (area[best] + area[left] - shared) - apart <= DUPLICATE_IOU]
