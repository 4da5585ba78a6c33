"""How much more the lens blurs than it did while the station learned.

A defect that is painted sharp into a blurred tile is easier to find than before, not harder. So a
probe must be blurred as a real defect would be, and the blur must be read from the live image. The
plate's edge shows it whatever the plate's pattern; the pattern shows it where there is no edge.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from inspection.records import Record
from inspection.rows import Pixels

MOST_BLUR_PX = 8.0

_LEAST_STEP = 10
"""In grey levels, from the conveyor to the plate."""
_LEVEL_PX = 16
_FOOT = 0.01
_DETAIL_UP_TO, _NOISE_FROM = 1.6, 3.2
"""Radians a pixel."""
_DEVIATIONS = 3
_LEAST_EDGE_SLACK_PX, _LEAST_DETAIL_SLACK = 0.03, 0.2
_FEWEST_READINGS = 5


class Detail(NamedTuple):
    log_power: float
    """Of the pattern's gradient, over the squared light level and without the sensor's noise."""
    decay: float
    """By how much `log_power` falls for each px² of a further Gaussian blur."""


class Reading(NamedTuple):
    """Of one place on one plate. None is what cannot be seen there."""

    edge_px: float | None
    detail: Detail | None


def edge_width_px(strip: Pixels) -> float | None:
    """The sigma of the edge in a strip whose columns run from outside the plate to inside it."""
    profile = strip.mean(axis=(0, 2))
    if len(profile) < 3 * _LEVEL_PX:
        return None
    outside, inside = profile[:_LEVEL_PX].mean(), profile[-_LEVEL_PX:].mean()
    if abs(inside - outside) < _LEAST_STEP:
        return None
    rise = (profile - outside) / (inside - outside)
    # Only the outer half of the edge is measured: the plate's own pattern ripples the inner one.
    half = int(np.argmax(rise >= 0.5))
    foot = np.flatnonzero(rise[:half] < _FOOT)
    if not len(foot):
        return None
    slope = np.maximum.accumulate(rise[foot[-1] : half + 1]).clip(min=0)
    columns = np.arange(len(slope))
    middle = float(np.interp(0.5, slope, columns))
    outwards = np.linspace(0, middle, 64)
    # Twice the second moment of the outer half of the edge's derivative, by parts.
    moment = np.trapezoid(outwards * np.interp(middle - outwards, columns, slope), outwards)
    return math.sqrt(4 * moment)


def detail_of(window: Pixels) -> Detail | None:
    grey = window.mean(axis=2)
    level = grey.mean()
    if min(grey.shape) < 32 or level < 1:
        return None
    taper = np.outer(*map(np.hanning, grey.shape))
    power = abs(np.fft.rfft2((grey / level - 1) * taper)) ** 2 / grey.size**2
    along, across = np.fft.fftfreq(grey.shape[0]), np.fft.rfftfreq(grey.shape[1])
    squared = (2 * np.pi) ** 2 * np.add.outer(along**2, across**2)
    noise, band = power[squared > _NOISE_FROM**2].mean(), squared < _DETAIL_UP_TO**2
    gradient = (power[band] - noise) * squared[band]
    if gradient.sum() <= 0.1 * noise * squared[band].sum():
        return None
    decay = float((gradient * squared[band]).sum() / gradient.sum())
    return Detail(math.log(gradient.sum()), max(decay, 0.05))


class Focus(Record):
    """The worst that one place looked like in focus, with room for chance."""

    widest_edge_px: float | None
    least_detail: Detail | None

    @classmethod
    def learned(cls, readings: Sequence[Reading]) -> Self:
        edges = [r.edge_px for r in readings if r.edge_px is not None]
        details = [r.detail for r in readings if r.detail]
        widest, least = None, None
        if len(edges) >= max(_FEWEST_READINGS, 0.9 * len(readings)):
            widest = float(np.mean(edges)) + _slack(edges, _LEAST_EDGE_SLACK_PX)
        if len(details) >= max(_FEWEST_READINGS, 0.9 * len(readings)):
            powers, decays = zip(*details, strict=True)
            power = float(np.mean(powers)) - _slack(powers, _LEAST_DETAIL_SLACK)
            least = Detail(power, float(np.mean(decays)))
        return cls(widest_edge_px=widest, least_detail=least)

    def blur_px(self, live: Reading) -> float:
        """The sigma of the Gaussian blur that explains a reading. Variances of blurs add."""
        variance = 0.0
        if self.widest_edge_px is not None and live.edge_px is not None:
            variance = max(variance, live.edge_px**2 - self.widest_edge_px**2)
        if self.least_detail and live.detail:
            lost = self.least_detail.log_power - live.detail.log_power
            variance = max(variance, 2 * lost / (self.least_detail.decay + live.detail.decay))
        return min(math.sqrt(variance), MOST_BLUR_PX)


def plate_blur_px(usual: Sequence[Focus], readings: Sequence[Reading]) -> float:
    """Of the second worst place. A tilted plate blurs a whole side; dirt spoils one reading."""
    return sorted(focus.blur_px(live) for focus, live in zip(usual, readings, strict=True))[-2]


def _slack(values: Sequence[float], least: float) -> float:
    return max(_DEVIATIONS * float(np.std(values, ddof=1)), least)
