"""What the detector says about one tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box

_DUPLICATE_IOU = 0.5


@dataclass(frozen=True)
class Detection:
    """Both boxes are in the frame's coordinates."""

    kind: str
    score: float
    box: Box
    tile: Box


def detections_in(
    tile: Box, candidates: NDArray[np.float32], classes: Sequence[str]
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
        for kept in cv2.dnn.NMSBoxes(xywh[chosen].tolist(), scores, 0, _DUPLICATE_IOU):
            left, top, right, bottom = (round(v) for v in corners[chosen[kept]].tolist())
            box = Box(min(left, right - 1), min(top, bottom - 1), right, bottom)
            box = box.moved(tile.left + (right == 0), tile.top + (bottom == 0))
            found.append(Detection(kind, scores[kept], box, tile))
    return found
