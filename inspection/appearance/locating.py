"""Where the plate starts, before any of it is tiled."""

import numpy as np

from inspection.appearance.cells import CELL_PX, Grey, percentiles, runs
from inspection.appearance.outline import lit_level
from inspection.geometry import Box
from inspection.recipes import Plate

_PROFILE_ROWS = 48
_SHORTEST_RUN_PX = 24
"""Dust and streaks on the conveyor are narrower than this."""


def search_rows(roi: Box, plate: Plate, frame_height: int) -> tuple[int, int]:
    """Top and bottom of the rows in which the plate's leading edge may lie."""
    _, height = plate.size_in(roi)
    spare = (roi.height - height) // 2
    reach = min(plate.max_shift_px, height // 3)
    bottom = min(roi.top + spare + reach + _PROFILE_ROWS, frame_height)
    return max(roi.top - reach, 0), bottom


def follow_plate(roi: Box, plate: Plate, frame: Box, top: int, rows: Grey) -> Box:
    """The ROI, moved onto the plate whose start shows in the `search_rows`.

    It stays put when there is no such plate. The checks after the survey then say what is wrong.
    """
    across = rows[-_PROFILE_ROWS:].sum(axis=0, dtype=np.uint16) / len(rows[-_PROFILE_ROWS:])
    sample = rows[:, roi.left : roi.right : CELL_PX]
    conveyor = min(percentiles(across, 2)[0], percentiles(sample[0], 50)[0])
    level = percentiles(across[roi.left : roi.right], 50)[0]
    threshold = lit_level(conveyor, level)
    columns = runs(across > threshold, _SHORTEST_RUN_PX)
    columns = [(left, right) for left, right in columns if left < roi.right and right > roi.left]
    # A soft edge lies where half of the light has come.
    lit = sample > max(threshold, (conveyor + level) / 2)
    lines = runs(np.count_nonzero(lit, axis=1) > 0.1 * sample.shape[1], 8)
    if not columns or not lines:
        return roi

    width, height = plate.size_in(roi)
    left, right, first = columns[0][0], columns[-1][1], top + lines[0][0]
    spare = (roi.width - width) // 2
    # A chipped corner moves one side only, so believe no more of a shift than both sides show.
    dx = sorted((left - roi.left - spare, right - roi.left - spare - width, 0))[1]
    dy = max(first - roi.top - (roi.height - height) // 2, top - roi.top)
    if max(abs(dx), abs(dy)) > plate.max_shift_px:
        return roi
    region = roi.moved(dx, dy)
    if right - left <= width + plate.tolerance_px:
        region |= Box(left, region.top, right, region.bottom)
    return region & frame
