"""Anchors that fit a data set's boxes: k-means++ with 1 - IoU as the distance."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from networks.detector import Anchors

_ROUNDS, _STARTS = 30, 5


def fit_anchors(boxes_wh: NDArray[np.float64], counts: Sequence[int]) -> Anchors:
    """`counts` says how many each level takes. The finest level gets the smallest."""
    rng = np.random.default_rng(0)
    # Boxes that are all alike would give the same anchor many times over.
    boxes_wh = boxes_wh * rng.uniform(0.9, 1.1, boxes_wh.shape)
    tries = (_clustered(boxes_wh, sum(counts), rng) for _ in range(_STARTS))
    best = max(tries, key=lambda centres: _iou(boxes_wh, centres).max(axis=1).mean())
    ordered = iter(best[np.argsort(best.prod(axis=1))].round(1).tolist())
    return tuple(tuple(map(tuple, itertools.islice(ordered, count))) for count in counts)


def _clustered(
    wh: NDArray[np.float64], count: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    centres = wh[rng.integers(len(wh), size=1)]
    while len(centres) < count:
        odds = (1 - _iou(wh, centres).max(axis=1)) ** 2 + 1e-12
        centres = np.vstack((centres, wh[rng.choice(len(wh), p=odds / odds.sum())]))
    for _ in range(_ROUNDS):
        nearest = _iou(wh, centres).argmax(axis=1)
        for index in np.unique(nearest):
            centres[index] = np.median(wh[nearest == index], axis=0)
    return centres


def _iou(wh: NDArray[np.float64], centres: NDArray[np.float64]) -> NDArray[np.float64]:
    """(boxes, centres), with all of them about one point."""
    common = np.minimum(wh[:, None], centres).prod(axis=2)
    return np.asarray(common / (wh.prod(axis=1)[:, None] + centres.prod(axis=1) - common))
