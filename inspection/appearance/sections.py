"""A long region as overlapping sections, each surveyed and judged like a plate of its own."""

import math
import threading
from collections.abc import Iterator

import numpy as np

from inspection.appearance.cells import Grey, resized
from inspection.appearance.slabs import SLAB_ROWS
from inspection.appearance.survey import THUMBNAIL_PX, Spill, Survey
from inspection.geometry import Box

MOST_ROWS = 400 * SLAB_ROWS
"""Of a region that is judged whole: a little more than a full frame."""
_SECTION_SHARE = 1 / 3
"""Of that. A few sections are in memory at once."""
_OVERLAP_ROWS = 16 * SLAB_ROWS
"""Each place is at least half of this from the cut end of some section, so none is judged by less
of its surroundings."""


class Sections:
    """Of several, each finished one is spilled, so memory does not grow with the length."""

    def __init__(self, region: Box, spill: Spill) -> None:
        self.region, self._spill = region, spill
        whole = region.height <= MOST_ROWS
        count = 1 if whole else math.ceil(region.height / (MOST_ROWS * _SECTION_SHARE))
        step = math.ceil(region.height / count / SLAB_ROWS) * SLAB_ROWS
        self.boxes = [
            region & region._replace(top=top - _OVERLAP_ROWS, bottom=top + step)
            for top in range(region.top, region.bottom, max(step, 1))
        ]
        self._lock = threading.Lock()
        self._surveys: dict[Box, Survey] = {}
        self._pictures: dict[Box, Grey] = {}
        """Of the sections that are complete, if there are several."""

    @property
    def complete(self) -> bool:
        return all(box in self._surveys and self._surveys[box].complete for box in self.boxes)

    def add(self, top: int, rows: Grey) -> None:
        """Rows from `top` on, at the frame's full width. Any thread, order and overlap."""
        for box in self.boxes:
            if box.top < top + len(rows) and top < box.bottom:
                survey = self.survey(box)
                survey.add(top, rows)
                with self._lock:
                    if len(self.boxes) > 1 and survey.complete and box not in self._pictures:
                        self._pictures[box] = self._small(survey)
                        survey.put_away(self._spill)

    def survey(self, box: Box) -> Survey:
        with self._lock:
            if box not in self._surveys:
                cuts = box.top > self.region.top, box.bottom < self.region.bottom
                self._surveys[box] = Survey(box, cuts)
            return self._surveys[box]

    def taken(self) -> Iterator[Survey]:
        """Each survey once. What was spilled is let go as soon as the caller has done with it."""
        for box in self.boxes:
            yield self._surveys.pop(box) if box in self._pictures else self._surveys[box]

    def thumbnail(self) -> Grey:
        if len(self.boxes) == 1:
            return self.survey(self.region).thumbnail()
        picture = np.zeros((self._px(self.region.height), self._px(self.region.width)), np.uint8)
        with self._lock:
            begun = {b: self._small(s) for b, s in self._surveys.items() if b not in self._pictures}
            for box, part in (begun | self._pictures).items():
                top = min(self._px(box.top - self.region.top + 1) - 1, len(picture) - len(part))
                picture[top : top + len(part)] = part
        return picture

    def _small(self, survey: Survey) -> Grey:
        box = survey.cells.region
        return resized(survey.thumbnail(), self._px(box.width), self._px(box.height))

    def _px(self, full_px: int) -> int:
        return math.ceil(full_px * THUMBNAIL_PX / max(self.region.width, self.region.height))
