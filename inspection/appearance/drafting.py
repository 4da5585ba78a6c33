"""Drafts a recipe from scans of good plates."""

import statistics
from collections.abc import Iterable

from inspection.appearance.cells import percentiles
from inspection.appearance.health import Health, measure_health
from inspection.appearance.outline import DARK_SHARE, find_outline
from inspection.appearance.survey import SMALLEST_PX, survey_image
from inspection.geometry import Box
from inspection.recipes import Imaging, Plate, Recipe, Roi
from inspection.records import InputError
from inspection.rows import Rows

_ROOM_PX = 32
"""Around the plate, for one that arrives slightly turned or scans slightly long."""
_LIGHT_MARGIN = 0.2
_SHARPNESS_MARGIN = 0.25


def draft_recipe(name: str, scans: Iterable[Rows]) -> Recipe:
    """A recipe with the ROI, plate size, light and focus of the scans, which allows no defect.

    Raises InputError if there is no scan, or if one shows no plate on a dark conveyor.
    """
    seen = [_measure(rows, number) for number, rows in enumerate(scans, start=1)]
    if not seen:
        raise InputError("drafting a recipe needs at least one scan of a good plate")
    frames, boxes, hulls, healths = zip(*seen, strict=True)
    widths, heights = [box.width for box in boxes], [box.height for box in boxes]
    width, height = statistics.median_low(widths), statistics.median_low(heights)
    spread = max(max(widths) - min(widths), max(heights) - min(heights))
    left = statistics.median_low(hull.left for hull in hulls)
    top = statistics.median_low(hull.top for hull in hulls)
    hull = Box(0, 0, max(h.width for h in hulls), max(h.height for h in hulls)).moved(left, top)
    room = min(_ROOM_PX, left, top, frames[0].right - hull.right, frames[0].bottom - hull.bottom)
    hull = hull.grown(max(room, 0))
    roi = Roi(left=hull.left, top=hull.top, width=hull.width, height=hull.height)
    plate = Plate(width_px=width, height_px=height, tolerance_px=Plate().tolerance_px + spread)
    imaging = Imaging(
        min_level=round((1 - _LIGHT_MARGIN) * min(health.level for health in healths), 1),
        max_level=round(min((1 + _LIGHT_MARGIN) * max(health.level for health in healths), 255), 1),
        min_sharpness=round((1 - _SHARPNESS_MARGIN) * min(h.sharpness for h in healths), 3),
    )
    return Recipe(name=name, roi=roi, plate=plate, imaging=imaging)


def _measure(rows: Rows, number: int) -> tuple[Box, Box, Box, Health]:
    if min(rows.width, rows.height) >= SMALLEST_PX:
        survey = survey_image(rows)
        outline = find_outline(survey, percentiles(survey.level, 1)[0])
        health = measure_health(survey, outline.inside) if outline else None
        if outline and health and outline.conveyor_level < DARK_SHARE * health.level:
            return survey.cells.region, outline.box, outline.hull, health
    raise InputError(f"scan {number} shows no plate on a dark conveyor")
