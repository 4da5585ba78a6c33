"""Rows that show nothing of the plate: black, white, filled with one value, or repeated."""

import cv2
import numpy as np

from inspection.appearance.cells import percentiles, runs
from inspection.appearance.outline import EDGE_PX, Outline
from inspection.appearance.survey import Survey

_BLACK_SHARE = 0.3
_REPEATED_ROWS = 32
"""More than the gap between two rows of dots, in which a noiseless image does repeat itself."""


def blank_rows(survey: Survey, outline: Outline) -> list[tuple[int, int]]:
    """Top and bottom of each run of blank rows on the plate."""
    # The plate's ends may be slanted, or lie a pixel or two from where they were measured.
    slant = max(outline.box.top - outline.hull.top, outline.hull.bottom - outline.box.bottom)
    plate = outline.box.grown(-slant - EDGE_PX) if outline.on_conveyor else outline.box
    inside = plate.moved(-survey.cells.region.left, -survey.cells.region.top)
    columns = (survey.sampled_columns >= inside.left) & (survey.sampled_columns < inside.right)
    if not inside.area or not columns.any():
        return []
    samples = cv2.transpose(survey.row_samples[inside.top : inside.bottom])[columns]
    lowest, highest = samples.min(axis=0), samples.max(axis=0)
    blank = (highest <= _BLACK_SHARE * percentiles(lowest, 50)[0]) | (lowest == 255)
    spread = highest - lowest
    # One value across a row proves something only where noise never lets a true row come close.
    if percentiles(spread, 50)[0] > 8 and not ((spread > 0) & (spread < 4)).any():
        blank |= spread == 0
    same = samples[:, 1:] == samples[:, :-1]
    noisy = np.count_nonzero(same) < same.size / 2
    for start, end in runs(same.all(axis=0), 2 if noisy else _REPEATED_ROWS):
        blank[start + 1 : end + 1] = True
    return [(plate.top + start, plate.top + end) for start, end in runs(blank)]
