"""Cuts bands that arrive in any order into fixed slabs, so that the banding changes nothing."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from inspection.appearance.cells import CELL_PX, Grey, Mask
from inspection.geometry import Box

SLAB_ROWS = 4 * CELL_PX
"""Few enough for a slab of a 16k frame to stay in the processor's cache."""


class Slabs:
    """Whole rows of cells across a region. Safe to use from several threads."""

    def __init__(self, region: Box) -> None:
        left, top, right, bottom = region
        whole = bottom - region.height % CELL_PX
        tops = range(top, whole, SLAB_ROWS)
        self.boxes = [Box(left, row, right, min(row + SLAB_ROWS, whole)) for row in tops]
        if top < whole < bottom:
            self.boxes.append(Box(left, bottom - CELL_PX, right, bottom))
        if region.width < CELL_PX:
            self.boxes = []
        self._lock = threading.Lock()
        self._waiting = set(self.boxes)
        self._partial: dict[Box, tuple[Grey, Mask]] = {}

    def completed_by(self, top: int, rows: Grey) -> Iterator[tuple[Box, Grey]]:
        """Each slab that the region's `rows` from `top` on complete. None comes twice."""
        start = bisect_right(self.boxes, top, key=lambda slab: slab.bottom)
        end = bisect_left(self.boxes, top + len(rows), key=lambda slab: slab.top)
        for slab in self.boxes[start:end]:
            first, last = max(slab.top, top), min(slab.bottom, top + len(rows))
            with self._lock:
                pixels = self._fill(slab, first - slab.top, rows[first - top : last - top])
            if pixels is not None:
                yield slab, pixels

    def _fill(self, slab: Box, offset: int, part: Grey) -> Grey | None:
        if slab not in self._waiting:
            return None
        if len(part) < slab.height:
            if slab not in self._partial:
                shape = slab.height, slab.width
                self._partial[slab] = np.empty(shape, np.uint8), np.zeros(slab.height, np.bool_)
            pixels, filled = self._partial[slab]
            pixels[offset : offset + len(part)] = part
            filled[offset : offset + len(part)] = True
            if not filled.all():
                return None
            part = pixels
        self._waiting.remove(slab)
        self._partial.pop(slab, None)
        return part
