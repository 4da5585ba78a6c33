"""A scene is pixels with labelled defects. Boxes always come from the pixels that are in view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box

SLIVER_PX = 12


@dataclass(frozen=True)
class Mark:
    """One labelled defect: its pixels, and the share of each that it covers."""

    kind: int
    x: NDArray[np.int64]
    y: NDArray[np.int64]
    cover: NDArray[np.float32]
    required: bool = True
    """False when too little is in view to demand that it be found. Finding it is no error."""
    rated: bool = True
    """False when it is below the size that is promised: it is learned, but not scored."""
    whole: bool = True
    """False once a cut has taken any of it away."""

    @property
    def core(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """x and y of the pixels that are more than half covered, or of all when none is."""
        solid = self.cover > 0.5
        return (self.x[solid], self.y[solid]) if solid.any() else (self.x, self.y)

    @property
    def box_xyxy(self) -> Box:
        x, y = self.core
        return Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)

    def cut(self, left: int, top: int, width: int, height: int) -> "Mark | None":
        """The part inside a window, in the window's coordinates."""
        x, y = self.x - left, self.y - top
        seen = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        if not seen.any():
            return None
        part = replace(
            self,
            x=x[seen],
            y=y[seen],
            cover=self.cover[seen],
            whole=self.whole and bool(seen.all()),
        )
        if part.cover.sum() < 0.8 * self.cover.sum():
            x0, y0, x1, y1 = part.box_xyxy
            # A cut line can graze the edge for a long way and still show almost nothing.
            grazes = part.cover.sum() < 1.5 * max(x1 - x0, y1 - y0)
            if grazes or max(x1 - x0, y1 - y0) < SLIVER_PX:
                return replace(part, required=False)
        return part


@dataclass(frozen=True)
class Scene:
    pixels: NDArray[np.uint8]
    """(height, width, channels)"""
    marks: tuple[Mark, ...]

    def labelled(self) -> NDArray[np.bool_]:
        """(height, width), true where a mark lies."""
        mask = np.zeros(self.pixels.shape[:2], np.bool_)
        for mark in self.marks:
            mask[mark.y, mark.x] = True
        return mask

    def cut(self, left: int, top: int, width: int, height: int) -> "Scene":
        """A window of the scene. Where it reaches outside, it is black, as a padded tile is."""
        pixels = np.zeros((height, width, self.pixels.shape[2]), np.uint8)
        x0, y0 = max(left, 0), max(top, 0)
        seen = self.pixels[y0 : max(top + height, 0), x0 : max(left + width, 0)]
        pixels[y0 - top : y0 - top + seen.shape[0], x0 - left : x0 - left + seen.shape[1]] = seen
        return Scene(pixels, cut_marks(self.marks, left, top, width, height))


def cut_marks(
    marks: Iterable[Mark], left: int, top: int, width: int, height: int
) -> tuple[Mark, ...]:
    parts = (mark.cut(left, top, width, height) for mark in marks)
    return tuple(part for part in parts if part is not None)
