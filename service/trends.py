"""What only a series of panels can show: a run of NGs, and a defect that keeps its place."""

import threading
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspection.results import Verdict
from service.panels import Panel

WINDOW_PANELS = 20
"""A defect from one cavity of a four-cavity mould shows five times in it."""
_SLACK_SHARE, _LEAST_SLACK_PX = 0.004, 8
_MOST_DEFECTS = 32
"""A plate with more has a defect near too many places to say anything about one of them."""


class Repeat(NamedTuple):
    """The place at which the most plates have a defect, as shares of the plate's size."""

    panels: int = 0
    across: float = np.nan
    along: float = np.nan


class _Plate(NamedTuple):
    part_id: str | None
    centres_xy: NDArray[np.float64]
    """(defects, 2), in pixels from the plate's corner, wherever it lay in the frame."""


class Trends:
    """Follows the line's panels. Any thread may observe or read."""

    def __init__(self) -> None:
        self.consecutive_ng = self.consecutive_errors = 0
        self.repeat = Repeat()
        self._recipe: str | None = None
        self._plates: deque[_Plate] = deque(maxlen=WINDOW_PANELS)
        self._lock = threading.Lock()

    def observe(self, panel: Panel) -> None:
        with self._lock:
            self._count_runs(panel.verdict)
            self._place_defects(panel)

    def _count_runs(self, verdict: Verdict) -> None:
        """Only an OK ends a run of NGs: REVIEW and ERROR do not show that plates are good again."""
        if verdict == Verdict.OK:
            self.consecutive_ng = 0
        elif verdict == Verdict.NG:
            self.consecutive_ng += 1
        self.consecutive_errors = self.consecutive_errors + 1 if verdict == Verdict.ERROR else 0

    def _place_defects(self, panel: Panel) -> None:
        region = panel.coverage.region_xyxy
        if not (region and panel.coverage.complete) or len(panel.defects) > _MOST_DEFECTS:
            return
        if panel.provenance.recipe != self._recipe:  # Another product.
            self._recipe = panel.provenance.recipe
            self._plates.clear()
        corners = np.reshape([defect.box_xyxy for defect in panel.defects], (-1, 2, 2))
        self._remember(_Plate(panel.part_id, corners.mean(axis=1) - region[:2]))
        self.repeat = self._commonest_place(np.array([region.width, region.height]))

    def _remember(self, plate: _Plate) -> None:
        """A rescan shows the same defects again, so it replaces the part's earlier pass."""
        others = [old for old in self._plates if not old.part_id or old.part_id != plate.part_id]
        self._plates = deque([*others, plate], maxlen=WINDOW_PANELS)

    def _commonest_place(self, size_wh: NDArray[np.int64]) -> Repeat:
        places = np.concatenate([plate.centres_xy for plate in reversed(self._plates)])
        if not len(places):
            return Repeat()
        slack_px = max(_SLACK_SHARE * size_wh.max(), _LEAST_SLACK_PX)
        panels = np.zeros(len(places), np.int64)
        for plate in self._plates:
            apart_xy = np.abs(places[:, None] - plate.centres_xy)
            panels += ((apart_xy[..., 0] <= slack_px) & (apart_xy[..., 1] <= slack_px)).any(axis=1)
        across, along = (places[panels.argmax()] / size_wh).tolist()
        return Repeat(int(panels.max()), across, along)
