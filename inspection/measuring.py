"""A defect's length and width."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.outlines import Outline
from inspection.recipes import Scale

_LARGEST_RASTER_PX = 1500
_SLENDER = 4.0
_DISC = (np.hypot(*np.ogrid[-4:5, -4:5]) <= 4.5).astype(np.float32)


class Extent(NamedTuple):
    length: float
    width: float


def measure_box(box: Box, scale: Scale) -> Extent:
    """The longer and the shorter side, in the scale's unit."""
    return Extent(*sorted((box.width * scale.across, box.height * scale.along), reverse=True))


def measure_outline(outline: Outline, scale: Scale) -> Extent:
    """In the scale's unit. A compact shape gives the sides of the tightest rectangle around it; a
    slender one gives its length along its course, however it bends, and its mean width, or
    the width of its widest stretch if that is much more.
    """
    step = np.array((scale.across, scale.along), np.float32)
    pixel = math.sqrt(scale.across * scale.along)
    area = float(outline.cover.sum()) * pixel**2
    core = (outline.core - outline.box[:2]).astype(np.float32)
    # Pixel centres lie half a pixel inside an upright edge, and nearer to a slanted one.
    _, sides, angle_deg = cv2.minAreaRect(core * step)
    rim = pixel * (1 if angle_deg % 90 == 0 else 0.6)
    long, short = max(sides) + rim, min(sides) + rim
    if long**2 < _SLENDER * area:
        return Extent(long, short)
    # The border of a band with round ends is 2 * length + (pi - 2) * width long.
    half_border = sum(cv2.arcLength(c * step, closed=True) for c in _borders(outline)) / 2
    length = max(long, half_border + pixel - (math.pi / 2 - 1) * (area / long - pixel))
    width = area / length
    width = area / (length - (1 - math.pi / 4) * width)
    widest = _widest_stretch(core * step / pixel) * pixel
    return Extent(length, widest if widest > 1.5 * width + pixel / 2 else width)


def _widest_stretch(xy: NDArray[np.float32]) -> float:
    """The most pixels in any disc of about 40 px, over its diameter."""
    cell_px = max(int(xy.max()) // _LARGEST_RASTER_PX + 1, 4)
    x, y = (xy // cell_px).astype(np.intp).T
    counts = np.zeros((y.max() + 1, x.max() + 1), np.float32)
    np.add.at(counts, (y, x), 1)
    in_disc = cv2.filter2D(counts, -1, _DISC, borderType=cv2.BORDER_CONSTANT)
    return float(in_disc.max()) / (len(_DISC) * cell_px)


def _borders(outline: Outline) -> list[NDArray[np.float32]]:
    """Polygons along the outline's borders, without the staircase of the pixels."""
    outline = outline.within(outline.box) or outline  # Its faint fringe adds no length.
    xy = outline.xy - outline.reach[:2]
    shrink = int(xy.max()) // _LARGEST_RASTER_PX + 1
    x, y = (xy // shrink).T
    raster = np.zeros((y.max() + 1, x.max() + 1), np.uint8)
    raster[y, x] = 1
    borders, _ = cv2.findContours(raster, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    smooth = (cv2.approxPolyDP(border, 2.0, closed=True) for border in borders)
    return [polygon.astype(np.float32) * np.float32(shrink) for polygon in smooth]
