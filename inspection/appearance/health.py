"""Can we see the plate? Light, focus and noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspection.appearance.cells import Mask, percentiles
from inspection.appearance.faults import Code
from inspection.appearance.limits import HealthLimits
from inspection.appearance.survey import Survey
from inspection.geometry import Box
from inspection.recipes import Imaging
from inspection.results import Fault

_PROBES_PER_ZONE_SIDE = 4
_FEWEST_IN_STRIP = 8
_SMOOTH_RATIO = 0.2
"""(2² - 1²) / (4² - 1²): in a wholly blurred image, differences grow in step with the lag."""
_SAMPLING_SLACK = 4.0
"""Divided by the root of the pixel count, about three standard errors of a squared difference."""


class Focus(NamedTuple):
    """One zone of the plate.

    Sensor noise adds the same to the squared difference of two pixels however far apart they are.
    So the growth of that difference with distance belongs to the surface alone, and noise cannot
    pass for sharpness.
    """

    box: Box
    contrast: float
    """Amplitude of the surface's pattern, as a share of the light level."""
    structure: float
    """Power of the pattern, over that of the differences between neighbouring pixels."""
    sharpness: float
    """0 for a wholly blurred image, 1 for detail of one pixel; the lesser of across and along."""
    sharpness_slack: float
    """How much of the sharpness may have been lost to noise in the sample."""
    balance: float
    """Power of the pattern along its weaker axis, over that along the other. Motion lowers it."""
    noise: float
    """In grey levels. It includes detail of one pixel."""
    clipped: float


class Health(NamedTuple):
    dim_level: float
    """A tenth of the plate is darker than this."""
    level: float
    bright_level: float
    """A tenth of the plate is brighter than this."""
    zones: tuple[Focus, ...]

    @property
    def sharpness(self) -> float:
        return min(zone.sharpness for zone in self.zones)


def measure_health(survey: Survey, plate: Mask) -> Health | None:
    """Of the cells in `plate`. None if no probe lies wholly on them."""
    boxes, probes = [], []
    for box, probe in sorted(survey.probes.items()):
        if plate[survey.cells.touching(box)].all():
            boxes.append(box)
            probes.append((probe.level, probe.clipped, *probe.differences))
    if not boxes:
        return None
    corners, values = np.array(boxes), np.array(probes)
    zones = tuple(_focus(corners[members], values[members]) for members in _zones(corners))
    dim, level, bright = percentiles(survey.level[plate], 10, 50, 90)
    return Health(dim, level, bright, zones)


def judge_health(health: Health, limits: HealthLimits, imaging: Imaging) -> Iterator[Fault]:
    """Faults in order of cause: poor light also looks like poor focus, so the first one counts."""
    for level, least in ((health.dim_level, limits.min_level), (health.level, imaging.min_level)):
        if least and level < least:
            yield Code.TOO_DARK.fault(
                f"the image is too dark: level {level:.0f}, under {least:.0f}"
            )
    for level, most in ((health.bright_level, limits.max_level), (health.level, imaging.max_level)):
        if most and level > most:
            yield Code.SATURATED.fault(
                f"the image is too bright: level {level:.0f}, over {most:.0f}"
            )
    for zone in health.zones:
        where = (
            f"in columns {zone.box.left}-{zone.box.right}, rows {zone.box.top}-{zone.box.bottom}"
        )
        least = max(limits.min_sharpness, imaging.min_sharpness or 0)
        if zone.clipped > limits.max_clipped:
            yield Code.SATURATED.fault(f"{zone.clipped:.0%} of the pixels {where} are saturated")
        elif zone.noise > limits.max_noise:
            yield Code.NOISY.fault(
                f"the noise {where} is {zone.noise:.1f} grey levels, over {limits.max_noise:.1f}"
            )
        elif zone.contrast < limits.min_contrast or zone.structure < limits.min_structure:
            yield Code.NO_TEXTURE.fault(
                f"the surface's pattern cannot be seen {where}: check the focus and the light"
            )
        elif zone.balance < limits.min_balance:
            yield Code.BLURRED.fault(f"the image is smeared along one axis {where}")
        # Strong blur leaves so little pattern that the slack alone would reach the limit.
        elif zone.sharpness + min(zone.sharpness_slack, least / 2) < least:
            yield Code.BLURRED.fault(
                f"the image is blurred {where}: sharpness {zone.sharpness:.3f}, under {least:.3f}"
            )


def _zones(corners: NDArray[np.int64]) -> Iterator[Mask]:
    """Groups of probes: blocks, and the strips along the sides, where a tilt blurs first."""
    column, row = (np.unique(corners[:, axis], return_inverse=True)[1] for axis in (0, 1))
    across, along = (
        index * max((index.max() + 1) // _PROBES_PER_ZONE_SIDE, 1) // (index.max() + 1)
        for index in (column, row)
    )
    for x, y in sorted(set(zip(across.tolist(), along.tolist(), strict=True))):
        yield (across == x) & (along == y)
    for strip in (column == 0, column == column.max(), row == 0, row == row.max()):
        if np.count_nonzero(strip) >= _FEWEST_IN_STRIP:
            yield strip


def _focus(corners: NDArray[np.int64], probes: NDArray[np.float64]) -> Focus:
    level, clipped, *differences = probes.mean(axis=0).tolist()
    one, two, four = np.reshape(differences, (2, -1)).T
    pattern = np.maximum(np.maximum(two, four) - one, 1e-6)
    sharpness = ((two - one) / pattern - _SMOOTH_RATIO) / (1 - _SMOOTH_RATIO)
    pixels = (corners[:, 2:] - corners[:, :2]).prod(axis=1).sum()
    worst = sharpness.argmin()
    return Focus(
        box=Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist()),
        contrast=math.sqrt(pattern.mean() / 2) / max(level, 1),
        structure=float(pattern.mean() / max(one.mean(), 0.1)),
        sharpness=max(float(sharpness[worst]), 0),
        sharpness_slack=float(_SAMPLING_SLACK * one[worst] / pattern[worst] / math.sqrt(pixels)),
        balance=float(pattern.min() / pattern.max()),
        noise=math.sqrt(max((4 * one - two).mean() / 6, 0)),
        clipped=clipped,
    )
