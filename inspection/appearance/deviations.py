"""How far each place differs from the rest of the plate, in brightness and in texture."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander

from inspection.appearance.cells import Floats, Mask, resized
from inspection.appearance.survey import Survey

_TREND_DEGREE = 3
"""Follows the lamp's fall-off and the grading of the dots, and is too stiff to follow a stain."""
_TREND_BLOCKS = 24
_LARGEST_EXCESS = 30.0

Scales = tuple[Floats, Floats, Floats]
"""Maps for small, medium and wide areas, each half the size of the one before. 0 is no deviation."""


class Residuals(NamedTuple):
    """Each cell's excess over the plate's smooth trend, as a share of that trend."""

    level: Floats
    texture: Floats


def residuals(survey: Survey, plate: Mask) -> Residuals:
    """Of the cells in `plate`, and 0 elsewhere."""
    # The offsets keep black and noiseless cells finite. Texture is relative to the cell's own
    # level, so that a shadow changes the level alone.
    level = survey.level + np.float32(2)
    texture = survey.variance + np.float32(0.3)
    texture /= level
    texture /= level
    weight = plate.astype(np.float32)
    return Residuals(_over_trend(level, weight), _over_trend(texture, weight))


def deviations(residual: Floats, usable: Mask) -> Scales:
    """Means over areas of three sizes, in which a cell that is not usable counts as ordinary.

    Small and medium areas are compared with the median of the 640 px around them, which forgives
    uneven light. Wide ones would drag that median along, so they are compared with the trend alone.
    """
    weight = usable.astype(np.float32)
    rows, columns = residual.shape
    known = residual * weight
    blocks = _block_means(known, weight, -(-columns // 8), -(-rows // 8))[0]
    around = resized(cast(Floats, cv2.medianBlur(blocks, 5)), columns, rows, cv2.INTER_LINEAR)
    around *= weight
    local = np.subtract(known, around, out=around)
    return _smoothed(local), _smoothed(_reduced(local)), _smoothed(_reduced(_reduced(known)))


def _smoothed(values: Floats) -> Floats:
    # Mirroring the border would count its cells twice, and with them their chance variation.
    return cast(Floats, cv2.GaussianBlur(values, (5, 5), 1.0, borderType=cv2.BORDER_CONSTANT))


def _reduced(values: Floats) -> Floats:
    return cast(Floats, cv2.pyrDown(values))


def _block_means(known: Floats, weight: Floats, columns: int, rows: int) -> tuple[Floats, Floats]:
    """The weighted mean and the mean weight of each block. `known` is already weighted."""
    share = resized(weight, columns, rows)
    return resized(known, columns, rows) / np.maximum(share, np.float32(1e-3)), share


def _over_trend(values: Floats, weight: Floats) -> Floats:
    """Overwrites `values`."""
    values *= weight
    counts = [min(max(cells // 4, 1), _TREND_BLOCKS) for cells in values.shape]
    means, share = _block_means(values, weight, counts[1], counts[0])
    target = np.log(np.maximum(means.ravel(), 1e-9), dtype=np.float64)

    along, across = (_powers(count) for count in counts)
    y, x = np.indices((_TREND_DEGREE + 1,) * 2)
    terms = (x + y <= _TREND_DEGREE) & (2 * y < counts[0]) & (2 * x < counts[1])
    design = np.kron(along, across)[:, terms.ravel()]
    ridge = 1e-6 * np.eye(design.shape[1])
    prior = trust = share.ravel() ** 2
    for _ in range(3):
        weighted = design.T * trust
        solution = np.linalg.solve(weighted @ design + ridge, weighted @ target)
        # Blocks far from the fit lose their say, so that the trend does not bend towards a blot.
        miss = np.abs(target - design @ solution)
        trust = prior / (1 + (miss / (2 * (miss @ trust) / (trust.sum() + 1e-9) + 1e-3)) ** 2) ** 2

    coefficients = np.zeros(terms.shape, np.float32)
    coefficients[terms] = -solution
    # OpenCV's product, as numpy's would wake a pool of threads for a map of this size.
    by_row = _powers(values.shape[0]) @ coefficients
    exponent = cv2.gemm(by_row, _powers(values.shape[1]).T.copy(), 1, np.empty(0), 0)
    values *= cv2.exp(np.minimum(exponent, 30, out=exponent), exponent)
    values -= weight
    return np.minimum(values, _LARGEST_EXCESS, out=values)


def _powers(count: int) -> Floats:
    """Powers of the places of `count` equal steps from -1 to 1."""
    places = (2 * np.arange(count) + 1) / count - 1
    return polyvander(places, _TREND_DEGREE).astype(np.float32)
