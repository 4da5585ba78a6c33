"""The plate's four edges on the dark conveyor, and what is missing from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspection.appearance.cells import (
    CELL_PX,
    Cells,
    Mask,
    grown,
    percentiles,
    running_median,
    runs,
)
from inspection.appearance.survey import Survey
from inspection.geometry import Box

DARK_SHARE = 0.4
"""A conveyor is darker than this share of its plate's level."""
CHIP_DEPTH_PX = 6
EDGE_PX = 5
"""Cells this near an edge show some of the conveyor, or the glare of the cut."""
_SKEW_CELLS = 8
_ANCHORS = 12
_LEAST_LIFT = 6.0
_WHITE_LEVEL = 250
_OFF_CENTRE = 0.1


@dataclass(frozen=True)
class Outline:
    box: Box
    """Between the middles of the four edges."""
    hull: Box
    """Around all four corners. Larger than `box` if the plate is turned."""
    inside: Mask
    """The cells that are clear of the edges."""
    chipped: Mask
    on_conveyor: bool = False
    conveyor_level: float = 0.0


def lit_level(conveyor: float, plate: float) -> float:
    """The grey level that parts plate from conveyor; low, as a plate's far corners are dim."""
    return conveyor + max(0.2 * (plate - conveyor), _LEAST_LIFT)


def without_edges(cells: Cells) -> Outline:
    """The outline of a surface that fills its region."""
    inside = np.ones(cells.shape, np.bool_)
    return Outline(cells.region, cells.region, inside, ~inside)


def white_margins(survey: Survey) -> Mask:
    """The saturated columns at either side of the image, where a material lets the lamp through."""
    white = (survey.level > _WHITE_LEVEL).mean(axis=0) > 0.5
    columns = np.logical_and.accumulate(white) | np.logical_and.accumulate(white[::-1])[::-1]
    return grown(np.tile(columns, (survey.cells.shape[0], 1)), 2)


def outline_on(survey: Survey, conveyor: float | None) -> Outline | None:
    """Of a plate on a conveyor of this level, or with None of a surface that has no edges."""
    return without_edges(survey.cells) if conveyor is None else find_outline(survey, conveyor)


def outline_in_image(first: Survey, last: Survey) -> Outline | None:
    """The whole outline of a plate on a conveyor, where no ROI says that there is one.

    A dark border counts as conveyor only if it goes all round, about as wide and as dark on
    opposite sides. Any other may be a cover over the plate, so it is judged as plate.
    """
    level, region = first.level, first.cells.region | last.cells.region
    borders = level[:, 0], level[:, -1], level[0], last.level[-1]
    sides = [percentiles(side, 50)[0] for side in borders]
    conveyor = min(max(sides[:2]), max(sides[2:]))
    if conveyor >= DARK_SHARE * percentiles(level, 85)[0]:
        return None
    if not (plate := whole_outline(first, last, conveyor)):
        return None
    left, top, right, bottom = plate.box
    across = left - region.left, region.right - right, region.width, *sides[:2]
    along = top - region.top, region.bottom - bottom, region.height, *sides[2:]
    return plate if _alike(*across) and _alike(*along) else None


def whole_outline(first: Survey, last: Survey, conveyor: float | None) -> Outline | None:
    """From the end sections, which may be one. Its maps are those of the first."""
    head = outline_on(first, conveyor)
    tail = head if last is first else outline_on(last, conveyor)
    if not (head and tail):
        return None
    left, right = (head.box.left + tail.box.left) // 2, (head.box.right + tail.box.right) // 2
    box = Box(left, head.box.top, right, tail.box.bottom)
    return replace(head, box=box, hull=head.hull | tail.hull)


def _alike(near_px: float, far_px: float, extent_px: float, *levels: float) -> bool:
    """Whether two opposite borders are both there, and of about one width and level."""
    if min(near_px, far_px) <= EDGE_PX:
        return False
    whole_cells = min(near_px, far_px) >= CELL_PX
    unlike = whole_cells and max(levels) > 2 * min(levels) + 2
    return not unlike and abs(near_px - far_px) <= _OFF_CENTRE * extent_px


def find_outline(survey: Survey, conveyor: float) -> Outline | None:
    """The lit rectangle in the region, which may be slightly turned. None if there is none."""
    cells, region = survey.cells, survey.cells.region
    threshold = lit_level(conveyor, percentiles(survey.level, 85)[0])
    lit = survey.level > threshold
    shares = (lit.view(np.uint8).sum(axis=axis, dtype=np.int32) for axis in (0, 1))
    columns, rows = (runs(share > share.max() / 2, 4) for share in shares)
    if not columns or not rows:
        return None
    across, along = slice(columns[0][0], columns[-1][1]), slice(rows[0][0], rows[-1][1])

    inside, chipped = np.ones(cells.shape, np.bool_), np.zeros(cells.shape, np.bool_)
    # Each side is worked on as if it were the left one: a view that turns the maps, the cells'
    # distances from the region's border, the first lit cell, and the rows that the side spans.
    sides: tuple[tuple[Callable[[Any], Any], NDArray[np.int64], int, slice], ...] = (
        (lambda m: m, cells.lefts - region.left, across.start, along),
        (lambda m: m.T, cells.tops - region.top, along.start, across),
        (lambda m: m[:, ::-1], region.right - CELL_PX - cells.lefts[::-1], -across.stop, along),
        (lambda m: m.T[:, ::-1], region.bottom - CELL_PX - cells.tops[::-1], -along.stop, across),
    )
    middles, corners, bites, on_plate = [], [], [], inside.copy()
    cuts = False, survey.cuts[0], False, survey.cuts[1]
    for (turned, starts, first, span), cut in zip(sides, cuts, strict=True):
        if cut:
            middles.append(0.0)
            corners.append(0.0)
            continue
        first %= len(starts)
        near = slice(max(first - _SKEW_CELLS, 0), first + 2 * _SKEW_CELLS)
        edge = _edge(turned(survey.level)[:, near] - conveyor, starts[near], threshold - conveyor)
        line = _straightened(edge, span)
        reach = int(starts.searchsorted(line.max() + EDGE_PX))
        turned(inside)[:, :reach] &= starts[:reach] >= line[:, None] + EDGE_PX
        turned(on_plate)[:, :reach] &= starts[:reach] >= line[:, None] - 2
        middles.append(line[span].mean())
        corners.append(line[span].min())
        bites.append((turned, starts, edge, line))
    for turned, starts, edge, line in bites:
        # Where the edge stands out from its line, it is a burr, a glint, or all that is left.
        for row in np.flatnonzero(np.abs(edge - line) > CHIP_DEPTH_PX):
            outer, inner = sorted((line[row], edge[row]))
            first, last = starts.searchsorted((outer - CELL_PX / 2, inner))
            # Beyond the ends of this side there is conveyor, which is no chip.
            if turned(on_plate)[row, first : first + 3].any():
                turned(chipped)[row, first : max(last, first + 1)] = True
    return Outline(
        _inset(region, middles), _inset(region, corners), inside, chipped, True, conveyor
    )


def _inset(region: Box, by_px: list[float]) -> Box:
    left, top, right, bottom = (max(round(px), 0) for px in by_px)
    return Box(region.left + left, region.top + top, region.right - right, region.bottom - bottom)


def _edge(lift: NDArray[Any], starts: NDArray[np.int64], threshold: float) -> NDArray[Any]:
    """Where the plate begins in each row, in pixels. A cell's light tells how much is plate."""
    lit = lift > threshold
    rows, last = np.arange(len(lift)), len(starts) - 1
    first = np.where(lit.any(axis=1), lit.argmax(axis=1), last)
    before = np.maximum(first - 1, 0)
    full = np.maximum(running_median(lift[rows, np.minimum(first + 2, last)], 4), threshold)
    share, share_before = (np.clip(lift[rows, at] / full, 0, 2) for at in (first, before))
    step = starts[first] - starts[before]
    return np.asarray(starts[first] + CELL_PX * (1 - share) - step * share_before)


def _straightened(edge: NDArray[Any], span: slice) -> NDArray[Any]:
    """The straight line that most of the edge within `span` follows, at every row."""
    rows = np.arange(len(edge))
    x, y = rows[span], edge[span]
    # Of the lines through two of a few points, the one with most followers is clear of any chip.
    anchors = np.unique(np.linspace(0, len(x) - 1, _ANCHORS).astype(np.int64))
    one, other = (anchors[pair, None] for pair in np.triu_indices(len(anchors), 1))
    lines = y[one] + (y[other] - y[one]) * (x - x[one]) / (other - one)
    followers = np.abs(lines - y) < CHIP_DEPTH_PX / 2
    best = followers[followers.sum(axis=1).argmax()]
    return np.asarray(np.polyval(np.polyfit(x[best], y[best], 1), rows))
