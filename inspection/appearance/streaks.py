"""Dirt on the optics and faulty pixels, which always mark the same sensor columns."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from inspection.appearance.cells import Floats, Grey, percentiles, running_median, runs
from inspection.geometry import Box
from inspection.results import Anomaly, Defect

STREAK = "streak"
_FEWEST_ROWS = 16
_BLOCK_PX = 16
_WIDTHS_PX = (1, 5)
_DEVIATIONS = 7.0
_LEAST_SHARE, _LEAST_LEVELS = 0.12, 0.6
_MAX_STREAKS = 20


def find_streaks(conveyor: Iterable[Grey], plate: Box) -> Iterator[Anomaly]:
    """The plate's columns that stand out in every stretch of bare `conveyor` rows.

    A mark on the belt shows in only one of them.
    """
    profiles = [
        rows[:, plate.left : plate.right].sum(axis=0, dtype=np.uint16) / np.float32(len(rows))
        for rows in conveyor
        if len(rows) >= _FEWEST_ROWS
    ]
    if not profiles:
        return
    least = max(_LEAST_SHARE * percentiles(profiles[0], 50)[0], _LEAST_LEVELS)
    excess = np.array([profile - _background(profile) for profile in profiles], np.float32)
    marked = np.zeros(plate.width, np.bool_)
    for width in _WIDTHS_PX:
        each = cv2.blur(excess, (width, 1), borderType=cv2.BORDER_CONSTANT)
        pooled = each.mean(axis=0)
        size = np.abs(pooled)
        limit = max(_DEVIATIONS * 1.4826 * percentiles(size, 50)[0], least)
        marked |= (size > limit) & ((each * np.sign(pooled)).min(axis=0) > size / 2)
    for start, end in runs(marked)[:_MAX_STREAKS]:
        box = plate._replace(left=plate.left + start, right=plate.left + end)
        detail = f"a streak goes on beyond the plate: {_advice(box)}"
        yield Anomaly(kind=STREAK, box_xyxy=box, detail=detail)


class StreakMemory:
    """Notices marks that come back in the same columns, plate after plate. For one thread."""

    def __init__(self, panels: int = 3, slack_px: int = 8) -> None:
        """A mark raises an alarm once `panels` in a row show it, to within `slack_px`."""
        self._panels, self._slack_px = panels, slack_px
        self._seen: list[tuple[Box, int]] = []

    def observe(self, defects: Sequence[Defect], anomalies: Sequence[Anomaly]) -> tuple[str, ...]:
        """Take in one fully inspected panel, and give the alarms that now stand, left to right."""
        marks = [(d.box_xyxy, 1) for d in defects]
        marks += [(a.box_xyxy, self._panels if a.kind == STREAK else 1) for a in anomalies]
        upright = [(box, count) for box, count in marks if box.height >= 8 * box.width]
        self._seen = [(box, max(count, self._run_before(box) + 1)) for box, count in upright]
        alarms: list[Box] = []
        for box in sorted(box for box, count in self._seen if count >= self._panels):
            if not alarms or not self._same_columns(alarms[-1], box):
                alarms.append(box)
        return tuple(_advice(box) for box in alarms)

    def _run_before(self, box: Box) -> int:
        return max((count for old, count in self._seen if self._same_columns(old, box)), default=0)

    def _same_columns(self, one: Box, other: Box) -> bool:
        return max(one.left, other.left) - min(one.right, other.right) < self._slack_px


def _advice(box: Box) -> str:
    return f"clean the optics at column {(box.left + box.right - 1) // 2}"


def _background(profile: Floats) -> Floats:
    """The level around each column, unmoved by a streak of up to about 100 px."""
    starts = np.arange(0, len(profile), _BLOCK_PX)
    blocks = np.add.reduceat(profile, starts) / np.diff(starts, append=len(profile))
    return np.repeat(running_median(blocks, 8), _BLOCK_PX)[: len(profile)]
