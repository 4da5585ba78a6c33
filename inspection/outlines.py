"""The pixels that a defect covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box

_ROW = 1 << 32


@dataclass(frozen=True, eq=False)
class Outline:
    """One or more pixels, in the frame's coordinates, and the share of each that is covered."""

    xy: NDArray[np.int32]
    cover: NDArray[np.float32]
    cut_off: bool = False
    """It runs on into rows that were gone before it was followed."""

    @classmethod
    def joined(cls, parts: Sequence["Outline"]) -> "Outline":
        if len(parts) == 1:
            return parts[0]
        xy, cover = np.concatenate([p.xy for p in parts]), np.concatenate([p.cover for p in parts])
        return cls(xy, cover, any(part.cut_off for part in parts))

    @cached_property
    def core(self) -> NDArray[np.int32]:
        """The pixels that are at least half as covered as the most covered one."""
        return np.asarray(self.xy[self.cover >= self.cover.max() / 2])

    @cached_property
    def box(self) -> Box:
        return _around(self.core)

    @cached_property
    def reach(self) -> Box:
        """Around its faintest pixels too."""
        return _around(self.xy)

    def touches(self, box: Box) -> bool:
        if box.holds(self.reach):
            return True
        starts, stops = self._runs(box)
        return bool((starts < stops).any())

    def within(self, box: Box) -> "Outline | None":
        if box.holds(self.reach):
            return self
        chosen = np.sort(self._inside(box))
        return Outline(self.xy[chosen], self.cover[chosen]) if len(chosen) else None

    def without(self, boxes: Iterable[Box]) -> "Outline":
        """A box that would leave nothing is passed over."""
        kept, count = np.ones(len(self.xy), np.bool_), len(self.xy)
        for inside in map(self._inside, boxes):
            if left := count - int(kept[inside].sum()):
                kept[inside], count = False, left
        return replace(self, xy=self.xy[kept], cover=self.cover[kept])

    @cached_property
    def _by_row(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """The pixels' places in reading order, and their indices. With these a question about a
        box costs nothing for the pixels outside it, which may be a whole plate's.
        """
        places = self.xy[:, 1].astype(np.int64) * _ROW + self.xy[:, 0]
        order = np.argsort(places, kind="stable")
        return places[order], order

    def _runs(self, box: Box) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Where each row of the box starts and stops in `_by_row`."""
        box, (places, _) = box & self.reach, self._by_row
        lefts = np.arange(box.top, box.bottom, dtype=np.int64) * _ROW + box.left
        return places.searchsorted(lefts), places.searchsorted(lefts + box.width)

    def _inside(self, box: Box) -> NDArray[np.intp]:
        starts, stops = self._runs(box)
        counts = stops - starts
        skipped = np.repeat(stops - counts.cumsum(), counts)
        return np.asarray(self._by_row[1][np.arange(len(skipped)) + skipped])


def _around(xy: NDArray[np.int32]) -> Box:
    x, y = xy.T  # NumPy is many times slower along the first axis of both.
    return Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)
