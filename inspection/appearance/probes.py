"""Small windows that are measured at full resolution, for focus, noise and saturation."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspection.appearance.cells import Grey
from inspection.geometry import Box

LAGS_PX = (1, 2, 4)
_SPACING_PX = 192
_WIDTH_PX = 256
_FEWEST, _MOST = 3, 12


class Probe(NamedTuple):
    differences: tuple[float, ...]
    """Mean squared difference of pixels `LAGS_PX` apart: first across the sensor, then along."""
    level: float
    clipped: float
    """The share of pixels at 255."""


def plan_probes(slabs: Sequence[Box]) -> dict[Box, list[Box]]:
    """The probes of each slab that has any: an even grid, of bounded size on any frame."""
    if not slabs:
        return {}
    # A short last slab cuts through too many of its dots to give a true measure.
    slabs = [slab for slab in slabs if slab.height == slabs[0].height]
    region = slabs[0] | slabs[-1]
    rows, columns = (
        min(max(px // _SPACING_PX, _FEWEST), _MOST) for px in (region.height, region.width)
    )
    width = min(max(region.width // columns, 16), _WIDTH_PX)
    places = (np.arange(columns) + 0.5) * (region.width - width) / columns
    lefts = sorted({region.left + int(place) for place in places})
    chosen = (slabs[int((row + 0.5) * len(slabs) / rows)] for row in range(rows))
    return {s: [Box(left, s.top, left + width, s.bottom) for left in lefts] for s in chosen}


def measure_probe(pixels: Grey) -> Probe:
    # Each lag's pairs are centred on the same pixels, so that a row of dots at the window's edge
    # weighs alike in all of them.
    reach = max(LAGS_PX)
    height, width = pixels.shape[0] - reach, pixels.shape[1] - reach
    across, along = [], []
    for lag in LAGS_PX:
        near = (reach - lag) // 2
        far = near + lag
        across.append(_difference(pixels[:, near : near + width], pixels[:, far : far + width]))
        along.append(_difference(pixels[near : near + height], pixels[far : far + height]))
    return Probe(
        (*across, *along), cv2.mean(pixels)[0], np.count_nonzero(pixels == 255) / pixels.size
    )


def _difference(one: Grey, other: Grey) -> float:
    return cv2.norm(one, other, cv2.NORM_L2SQR) / one.size
