"""Can we see the plate? Light, focus and noise."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inspection.appearance.cells import Mask, grown, percentiles
from inspection.appearance.faults import Code
from inspection.appearance.limits import HealthLimits
from inspection.appearance.survey import Survey
from inspection.geometry import Box
from inspection.recipes import Imaging
from inspection.results import Fault

_WHITE_LEVEL = 250
_PROBES_PER_ZONE_SIDE = 4
_SMOOTH_RATIO = 0.2
"""(2² - 1²) / (4² - 1²): in a wholly blurred image, squared differences grow with the lag's square."""
_SAMPLING_SLACK = 4.0
"""Over the square root of the pixels measured: about three standard errors of a squared difference."""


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


def white_cells(survey: Survey) -> Mask:
    """Saturated cells, and those beside them, which may be partly so."""
    return grown(survey.level > _WHITE_LEVEL, 1)


def measure_health(survey: Survey, plate: Mask) -> Health | None:
    """Of the cells in `plate`. None if no probe lies wholly on them."""
    on_plate = sorted(box for box in survey.probes if plate[survey.cells.touching(box)].all())
    if not on_plate:
        return None
    lefts, tops = (sorted({box[axis] for box in on_plate}) for axis in (0, 1))
    zones = defaultdict(list)
    for box in on_plate:
        zones[_zone(lefts, box.left), _zone(tops, box.top)].append(box)
    dim, level, bright = percentiles(survey.level[plate], 10, 50, 90)
    return Health(dim, level, bright, tuple(_focus(survey, boxes) for boxes in zones.values()))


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
        elif zone.sharpness + zone.sharpness_slack < least:
            yield Code.BLURRED.fault(
                f"the image is blurred {where}: sharpness {zone.sharpness:.3f}, under {least:.3f}"
            )


def _zone(places: list[int], place: int) -> int:
    return places.index(place) * max(len(places) // _PROBES_PER_ZONE_SIDE, 1) // len(places)


def _focus(survey: Survey, boxes: list[Box]) -> Focus:
    probes = [survey.probes[box] for box in boxes]
    level = sum(float(survey.level[survey.cells.touching(box)].mean()) for box in boxes) / len(
        boxes
    )
    one, two, four = np.mean([probe.differences for probe in probes], axis=0).reshape(2, -1).T
    pattern = np.maximum(np.maximum(two, four) - one, 1e-6)
    sharpness = ((two - one) / pattern - _SMOOTH_RATIO) / (1 - _SMOOTH_RATIO)
    slack = _SAMPLING_SLACK * one / pattern / math.sqrt(sum(box.area for box in boxes))
    worst = sharpness.argmin()
    left, top, right, bottom = zip(*boxes, strict=True)
    return Focus(
        box=Box(min(left), min(top), max(right), max(bottom)),
        contrast=math.sqrt(pattern.mean() / 2) / max(level, 1),
        structure=float(pattern.mean() / max(one.mean(), 0.1)),
        sharpness=max(float(sharpness[worst]), 0),
        sharpness_slack=float(slack[worst]),
        noise=math.sqrt(max((4 * one - two).mean() / 6, 0)),
        clipped=sum(probe.clipped for probe in probes) / len(probes),
    )
