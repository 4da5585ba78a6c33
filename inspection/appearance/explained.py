"""Which cells the listed defects account for."""

from collections.abc import Iterable

import cv2
import numpy as np

from inspection.appearance.cells import CELL_PX, Cells, Floats, Mask, grown
from inspection.appearance.deviations import Residuals
from inspection.results import Defect

_FRINGE_PX = 6
_THIN_SHARE = 0.25
_STEEPEST_STEP = 2
_STEP_COST = 0.05


def explained_cells(defects: Iterable[Defect], cells: Cells, residuals: Residuals) -> Mask:
    """A compact defect explains its box. A scratch explains only its own path through its box."""
    explained = np.zeros(cells.shape, np.bool_)
    for defect in defects:
        under = cells.touching(defect.box_xyxy.grown(_FRINGE_PX))
        thin = defect.length_px * defect.width_px < _THIN_SHARE * defect.box_xyxy.area
        if thin and min(explained[under].shape) > 4:
            reach = 1 + round(defect.width_px / (2 * CELL_PX))
            path = _path(_evidence(residuals.level[under], residuals.texture[under]))
            explained[under] |= grown(path, reach)
        else:
            explained[under] = True
    return explained


def _evidence(level: Floats, texture: Floats) -> Floats:
    """How much each cell stands out from its neighbours, as those of a stain or a blot do not.

    It is capped, so that a long faint line outweighs a short strong one.
    """
    ridge = np.abs(level - cv2.medianBlur(level, 5))
    return np.asarray(np.minimum(10 * ridge, 1) + np.clip(texture / 3, 0, 1), np.float32)


def _path(evidence: Floats) -> Mask:
    """The unbroken path from end to end of the longer side that gathers the most evidence."""
    if evidence.shape[0] < evidence.shape[1]:
        return np.ascontiguousarray(_path(evidence.T).T)
    rows, columns = evidence.shape
    steps = np.arange(-_STEEPEST_STEP, _STEEPEST_STEP + 1)
    sources = np.clip(np.arange(columns)[:, None] + steps, 0, columns - 1)
    cost = _STEP_COST * steps**2
    total = evidence.copy()
    for row in range(1, rows):
        total[row] += (total[row - 1][sources] - cost).max(axis=1)
    path = np.zeros((rows, columns), np.bool_)
    column = total[-1].argmax()
    for row in range(rows - 1, -1, -1):
        before = (
            sources[column, (total[row - 1][sources[column]] - cost).argmax()] if row else column
        )
        path[row, min(before, column) : max(before, column) + 1] = True
        column = before
    return path
