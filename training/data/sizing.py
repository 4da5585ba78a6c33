"""Tile size, scale and training window, from the sizes of the images and of their labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_GRAIN_PX = 32
_LARGEST_TILE_PX = 640
_LEAST_SEEN_TILE_PX = 224
_LEAST_SEEN_DEFECT_PX = 16
_LEAST_SEEN_CROP_PX = 128


class Sizes(NamedTuple):
    tile_px: int
    shrink: int
    crop_px: int


def choose_sizes(images_wh: NDArray[np.int64], boxes_wh: NDArray[np.int64]) -> Sizes:
    """Both are (n, 2). A small image gets one tile, and a strip one row of tiles."""
    longer, shorter = images_wh.max(), images_wh.min(axis=1).max()
    tile_px = min(longer if longer <= _LARGEST_TILE_PX else shorter, _LARGEST_TILE_PX)
    boxes_wh = boxes_wh if len(boxes_wh) else np.ones((1, 2), np.int64)
    small_px = np.percentile(boxes_wh.min(axis=1), 5)
    halves = tile_px >= 2 * _LEAST_SEEN_TILE_PX and small_px >= 2 * _LEAST_SEEN_DEFECT_PX
    shrink = 2 if halves else 1
    grain_px = _GRAIN_PX * shrink
    tile_px = max(-(-tile_px // grain_px), 2) * grain_px
    wanted_px = max(
        2 * np.percentile(np.sqrt(boxes_wh.prod(axis=1)), 75), _LEAST_SEEN_CROP_PX * shrink
    )
    room_px = max(np.median(images_wh.min(axis=1)) // grain_px, 2) * grain_px
    return Sizes(
        int(tile_px), shrink, int(min(-(-wanted_px // grain_px) * grain_px, room_px, tile_px))
    )
