"""Turns deviations beyond their limits into anomalies, one for each place."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from inspection.appearance.cells import Cells, Mask, grown, resized
from inspection.appearance.deviations import Scales
from inspection.appearance.limits import AppearanceLimits, Span
from inspection.geometry import Box
from inspection.results import Anomaly

MAX_ANOMALIES = 50

_DESCRIPTIONS = {
    "chipped_edge": "the plate's edge is chipped or damaged",
    "dark_area": "an area is darker than its surroundings",
    "bright_area": "an area is brighter than its surroundings",
    "missing_texture": "an area lacks the surface's pattern, or is out of focus",
    "rough_area": "an area is rougher than its surroundings",
    "stray_object": "something lies on the conveyor beside the plate",
}


def anomaly(kind: str, box: Box) -> Anomaly:
    x, y = (box.left + box.right) // 2, (box.top + box.bottom) // 2
    detail = f"{_DESCRIPTIONS[kind]}: {box.width} x {box.height} px at ({x}, {y})"
    return Anomaly(kind=kind, box_xyxy=box, detail=detail)


def find_anomalies(
    cells: Cells, chipped: Mask, level: Scales, texture: Scales, limits: AppearanceLimits
) -> Iterator[Anomaly]:
    """The largest `MAX_ANOMALIES`, largest first."""
    dark, bright = _beyond(level, limits.level, cells)
    smooth, rough = _beyond(texture, limits.texture, cells)
    # In order of cause: a chip is also dark, and the rim of a dark blot is also rough.
    kinds = {
        "chipped_edge": chipped,
        "dark_area": dark,
        "bright_area": bright,
        "missing_texture": smooth,
        "rough_area": rough,
    }
    flagged = chipped | dark | bright | smooth | rough
    if not flagged.any():
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(grown(flagged, 1).view(np.uint8))
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_ANOMALIES]:
        column, row, columns, rows, _ = stats[label].tolist()
        window = slice(row, row + rows), slice(column, column + columns)
        own = (labels[window] == label) & flagged[window]
        counts = {kind: np.count_nonzero(mask[window] & own) for kind, mask in kinds.items()}
        if counts["bright_area"] > counts["dark_area"]:
            del counts["dark_area"]
        x, y, width, height = cv2.boundingRect(own.view(np.uint8))
        kind = next(kind for kind, count in counts.items() if count)
        yield anomaly(kind, cells.box(column + x, row + y, width, height))


def _beyond(scales: Scales, spans: Sequence[Span], cells: Cells) -> tuple[Mask, Mask]:
    """The cells that are below, and those that are above, the limit of any scale."""
    rows, columns = cells.shape
    below, above = np.zeros((2, rows, columns), np.bool_)
    for values, (low, high) in zip(scales, spans, strict=True):
        for total, flags in ((below, values < (low or -np.inf) - 1), (above, values > high - 1)):
            if flags.any():
                total |= resized(flags.view(np.uint8), columns, rows, cv2.INTER_NEAREST) > 0
    return below, above
