"""Procedural circuit boards, whose defects differ only in how they meet the traces."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from training.data.stencils import between

BOARD_KINDS = ("nick", "spur", "gap", "bridge", "pinhole", "island")
_CONTEXT_PX = 30

Bytes = NDArray[np.uint8]
Pixels = tuple[NDArray[np.int64], NDArray[np.int64]]


def draw_board(width: int, height: int, rng: Generator) -> Bytes:
    """1 on copper: bundles of traces that bend by 45 degrees, pads and planes."""
    copper = np.zeros((height, width), np.uint8)
    for _ in range(rng.integers(2, 5) * max(width * height // 256**2, 1)):
        thick, space = round(between(4, 16, rng)), round(between(5, 18, rng))
        start = complex(*rng.random(2) * (width, height))
        axis = 1j ** int(rng.integers(4))
        bend = axis * np.exp(0.25j * np.pi * rng.choice((-1, 0, 1)))
        lengths = rng.uniform((40, 20, 20), (300, 90, 300))
        path = start + np.cumsum([-axis * lengths[0], *(lengths * (axis, bend, axis))])
        pitch = (thick + space) * 1.4j * axis
        lines = [_points(path + pitch * index) for index in range(rng.integers(1, 7))]
        cv2.polylines(copper, lines, False, 0, thick + 2 * space)
        cv2.polylines(copper, lines, False, 1, thick)
    for _ in range(rng.integers(0, 7) * max(width * height // 256**2, 1)):
        x, y, radius = int(rng.integers(width)), int(rng.integers(height)), int(rng.integers(9, 26))
        if rng.random() < 0.55:
            for value, size in (0, radius + 6), (1, radius), (rng.integers(2), radius // 2):
                cv2.circle(copper, (x, y), size, int(value), -1)
        else:
            long = int(radius * between(0.7, 4, rng))
            for value, by in (0, 6), (1, 0):
                corners = (x - long - by, y - radius - by), (x + long + by, y + radius + by)
                cv2.rectangle(copper, *corners, value, -1)
    return copper


def damage(copper: Bytes, free: Bytes, rng: Generator) -> tuple[str, Pixels] | None:
    """Etch away or leave behind a speck of copper. Returns its kind, and its x and y.

    Changes `copper` and takes the place from `free`, unless the try gives no clear defect.
    """
    height, width = copper.shape
    x, y = int(rng.integers(width)), int(rng.integers(height))
    left, top = max(x - _CONTEXT_PX, 0), max(y - _CONTEXT_PX, 0)
    at = np.s_[top : y + _CONTEXT_PX, left : x + _CONTEXT_PX]
    adds = int(rng.integers(2))
    # Adding copper to the gaps is the same as cutting the gaps, so one rule names both.
    body = copper[at] ^ adds
    depth = cv2.distanceTransform(body, cv2.DIST_L2, 3)
    aim, radius = rng.integers(3), rng.uniform(3, 8)
    ridge = (depth >= cv2.dilate(depth, np.ones((3, 3)))) & (depth > 1) & (depth < 12)
    ys, xs = np.nonzero(((depth > 0) & (depth < 1.5), ridge, depth > radius + 3)[aim] & free[at])
    if not len(xs):
        return None
    nearest = np.hypot(xs + left - x, ys + top - y).argmin()
    centre = complex(xs[nearest], ys[nearest])
    if aim == 1:
        radius += float(depth[ys[nearest], xs[nearest]])
    rim = radius * rng.uniform(0.7, 1.2, 9) * np.exp(2j * np.pi * (np.arange(9) + rng.random()) / 9)
    speck = np.zeros_like(body)
    cv2.fillPoly(speck, [_points(centre + rim)], 1)
    speck &= body
    if speck.sum() < 16 or (speck > free[at]).any() or cv2.connectedComponents(speck)[0] != 2:
        return None
    ring = np.asarray(cv2.dilate(speck, np.ones((5, 5))) - speck, np.uint8)
    sides = cv2.connectedComponents(ring & body)[0] - 1
    if sides not in (1, 2):
        return None
    form = 1 if sides == 2 else 0 if (ring > body).any() else 2
    copper[at] ^= speck
    free[at] &= cv2.dilate(speck, np.ones((21, 21))) == 0
    ys, xs = np.nonzero(cv2.dilate(speck, np.ones((3, 3))))
    return BOARD_KINDS[2 * form + adds], (xs + left, ys + top)


def _points(path: NDArray[np.complexfloating]) -> NDArray[np.int32]:
    return np.rint(np.stack((path.real, path.imag), axis=1)).astype(np.int32)
