"""How far each place differs from the rest of the plate, in brightness and in texture."""

import math
from functools import lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander
from numpy.typing import NDArray

from inspection.appearance.cells import Floats, Mask, halved, percentiles, resized
from inspection.appearance.survey import Survey

_TREND_DEGREE = 3
"""Follows the lamp's fall-off and the grading of the dots, and is too stiff to follow a stain."""
_TREND_BLOCKS = 24
_AROUND_CELLS = 8
_BOLD_CONTRAST = 0.17
_LARGE_CELLS = 200
_LARGEST_EXCESS = 30.0

Scales = tuple[Floats, Floats, Floats]
"""Maps for small, medium and wide areas, each half the size of the one before. 0 is ordinary."""


class Residuals(NamedTuple):
    """Each cell's excess over the plate's smooth trend, as a share of that trend."""

    level: Floats
    texture: Floats
    graininess: float
    """At least 1. Where bold dots happen to fall makes a small area's level vary so much more."""


def residuals(survey: Survey, plate: Mask) -> Residuals:
    """Of the cells in `plate`, and 0 elsewhere."""
    # The offsets keep black and noiseless cells finite. Texture is relative to the cell's own
    # level, so that a shadow changes the level alone.
    level = survey.level + np.float32(2)
    texture = survey.variance + np.float32(0.3)
    texture /= level
    texture /= level
    contrast = math.sqrt(percentiles(texture[plate], 80)[0])
    graininess = max(contrast / _BOLD_CONTRAST, 1)
    return Residuals(_over_trend(level, plate), _over_trend(texture, plate), graininess)


def deviations(excess: Residuals, usable: Mask) -> tuple[Scales, Scales]:
    """Those of the level, and those of the texture."""
    small, medium, wide = _scales(excess.level, usable)
    small /= excess.graininess
    medium /= excess.graininess
    return (small, medium, wide), _scales(excess.texture, usable)


def _scales(residual: Floats, usable: Mask) -> Scales:
    """Means over areas of three sizes, in which a cell that is not usable counts as ordinary.

    Small and medium areas are compared with the median of the 640 px around them, which forgives
    uneven light. Wide ones would drag that median along, so they are compared with the trend alone.
    """
    rows, columns = residual.shape
    known = residual * usable
    wide = _smoothed(_reduced(_reduced(known)))
    blocks, _ = _block_means(known, usable, -(-rows // _AROUND_CELLS), -(-columns // _AROUND_CELLS))
    around = resized(cast(Floats, cv2.medianBlur(blocks, 5)), columns, rows, cv2.INTER_LINEAR)
    local = np.subtract(known, around, out=known, where=usable)
    medium = _smoothed(_reduced(local))
    return _smoothed(local, out=around), medium, wide


def _smoothed(values: Floats, out: Floats | None = None) -> Floats:
    # Mirroring the border would count its cells twice, and with them their chance variation.
    return cast(Floats, cv2.GaussianBlur(values, (5, 5), 1.0, out, borderType=cv2.BORDER_CONSTANT))


def _reduced(values: Floats) -> Floats:
    return cast(Floats, cv2.pyrDown(values))


def _block_means(known: Floats, usable: Mask, rows: int, columns: int) -> tuple[Floats, Floats]:
    """Each block's mean over its usable cells, and their share. `known` is 0 in all others."""
    total, share = known, usable.view(np.uint8) * np.uint8(255)
    # Only halving is fast. It drops an odd last row or column, which on a large map is nothing.
    while min(total.shape) > _LARGE_CELLS and len(total) >= 2 * rows:
        height, width = (size - size % 2 for size in total.shape)
        total, share = halved(total[:height, :width]), halved(share[:height, :width])
    weight = resized(share.astype(np.float32), columns, rows) / np.float32(255)
    return resized(total, columns, rows) / np.maximum(weight, np.float32(1e-3)), weight


def _over_trend(values: Floats, plate: Mask) -> Floats:
    """Overwrites `values`."""
    values *= plate
    rows, columns = (min(max(cells // 4, 1), _TREND_BLOCKS) for cells in values.shape)
    means, share = _block_means(values, plate, rows, columns)
    coefficients = _fit(np.log(np.maximum(means, 1e-9), dtype=np.float64), share)
    # Not numpy's matrix product, which would wake a pool of threads for a map of this size.
    by_row = _powers(values.shape[0]) @ coefficients
    exponent = np.einsum("yp,px->yx", -by_row, _powers(values.shape[1]).T.copy())
    values *= cv2.exp(np.minimum(exponent, 30, out=exponent), exponent)
    values -= plate
    return np.minimum(values, _LARGEST_EXCESS, out=values)


def _fit(blocks: NDArray[np.float64], share: Floats) -> Floats:
    """The coefficient of each power of y and of x in the polynomial that most blocks follow."""
    terms, design = _design(*blocks.shape)
    target, ridge = blocks.ravel(), 1e-6 * np.eye(design.shape[1])
    prior = trust = share.ravel() ** 2
    for _ in range(3):
        weighted = design.T * trust
        solution = np.linalg.solve(weighted @ design + ridge, weighted @ target)
        # Blocks far from the fit lose their say, so that the trend does not bend towards a blot.
        miss = np.abs(target - design @ solution)
        usual = 2 * (miss @ trust) / (trust.sum() + 1e-9) + 1e-3
        trust = prior / (1 + (miss / usual) ** 2) ** 2
    coefficients = np.zeros(terms.shape, np.float32)
    coefficients[terms] = solution
    return coefficients


@lru_cache(maxsize=16)
def _design(rows: int, columns: int) -> tuple[Mask, NDArray[np.float64]]:
    """Which powers of y and x so many blocks can bear, and their values in each block."""
    y, x = np.indices((_TREND_DEGREE + 1,) * 2)
    terms = (x + y <= _TREND_DEGREE) & (2 * y < rows) & (2 * x < columns)
    return terms, np.kron(_powers(rows), _powers(columns))[:, terms.ravel()].astype(np.float64)


@lru_cache(maxsize=16)
def _powers(count: int) -> Floats:
    """Powers of the middles of `count` equal steps from -1 to 1."""
    places = (2 * np.arange(count) + 1) / count - 1
    return polyvander(places, _TREND_DEGREE).astype(np.float32)
