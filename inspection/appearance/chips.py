"""Pieces that are missing from the plate. The detector takes their rims for points and lines."""

from collections.abc import Sequence

import cv2
import numpy as np

from inspection.appearance.cells import CELL_PX, Mask, grown, percentiles
from inspection.appearance.outline import Outline, lit_level
from inspection.appearance.survey import Survey
from inspection.results import Defect


def missing_pieces(
    survey: Survey, outline: Outline, wanted: Mask, defects: Sequence[Defect]
) -> tuple[Mask, frozenset[Defect]]:
    """The wanted cells that show conveyor from an edge inward, and the defects on their rims."""
    missing = np.zeros(survey.cells.shape, np.bool_)
    lit = lit_level(outline.conveyor_level, percentiles(survey.level[outline.inside], 50)[0])
    dark = (survey.level < lit) & (outline.inside | outline.chipped) & wanted
    if not dark.any():
        return missing, frozenset()
    at_edge = grown(~outline.inside, 1)
    at_edge[:, [0, -1]] = True
    at_edge[[0, -1]] |= ~np.array(survey.cuts)[:, None]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(dark.view(np.uint8))
    rims: set[Defect] = set()
    for label in np.unique(labels[dark & at_edge]).tolist():
        column, row, columns, rows, _ = stats[label].tolist()
        window = slice(row, row + rows), slice(column, column + columns)
        missing[window] |= labels[window] == label
        around = survey.cells.box(column, row, columns, rows).grown(2 * CELL_PX)
        rims.update(defect for defect in defects if around.holds(defect.box_xyxy))
    beside = grown(missing, 1)
    return missing, frozenset(d for d in rims if beside[survey.cells.touching(d.box_xyxy)].any())
