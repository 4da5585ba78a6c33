"""A scene is pixels with labelled defects. Boxes always come from the part that is in view."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box

SLIVER_PX = 12
_LEAST_BOX_SHARE = 0.25

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Mark:
    """One labelled defect: its pixels, and the share of each that it covers."""

    kind: int
    x: Ints
    y: Ints
    cover: NDArray[np.float32]
    required: bool = True
    """False when too little is in view to demand that it be found. Finding it is no error."""
    rated: bool = True
    """False when it is below the size that is promised: it is learned, but not scored."""
    whole: bool = True
    """False once a cut has taken any of it away."""
    boxed: bool = False
    """True when only its box is known. `x` and `y` then hold two opposite corner pixels."""

    @classmethod
    def of_box(cls, kind: int, box: Box) -> "Mark":
        x, y = np.array(((box.left, box.right - 1), (box.top, box.bottom - 1)))
        return cls(kind, x, y, np.ones(2, np.float32), boxed=True)

    @property
    def core(self) -> tuple[Ints, Ints]:
        """x and y of the pixels that are more than half covered, or of all when none is."""
        solid = self.cover > 0.5
        return (self.x[solid], self.y[solid]) if solid.any() else (self.x, self.y)

    @cached_property
    def box_xyxy(self) -> Box:
        x, y = self.core
        return Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)

    def index(self, cell_px: int = 1) -> tuple[Ints, Ints] | tuple[slice, slice]:
        """Selects the cells that it touches from an array of (rows, columns)."""
        if not self.boxed:
            return self.y // cell_px, self.x // cell_px
        left, top, right, bottom = self.box_xyxy
        return np.s_[top // cell_px : -(-bottom // cell_px), left // cell_px : -(-right // cell_px)]

    def touches(self, box: Box) -> bool:
        if self.boxed:
            return (self.box_xyxy & box).area > 0
        return bool(self._inside(box).any())

    def moved(self, dx: int, dy: int) -> "Mark":
        return replace(self, x=self.x + dx, y=self.y + dy)

    def cut(self, left: int, top: int, width: int, height: int) -> "Mark | None":
        """The part inside a window, in the window's coordinates."""
        window = Box(left, top, left + width, top + height)
        if not (self.box_xyxy.grown(SLIVER_PX) & window).area or not self.touches(window):
            return None
        if self.boxed:
            box = self.box_xyxy & window
            x, y = self.x.clip(left, window.right - 1), self.y.clip(top, window.bottom - 1)
            part, share = replace(self, x=x, y=y), box.area / self.box_xyxy.area
            # A large region that fills much of the window shows, whatever lies outside.
            slight = share < _LEAST_BOX_SHARE and max(box.width / width, box.height / height) < 0.3
            slight |= min(box.width / self.box_xyxy.width, box.height / self.box_xyxy.height) < 0.1
        else:
            seen = self._inside(window)
            part = replace(self, x=self.x[seen], y=self.y[seen], cover=self.cover[seen])
            box, share = part.box_xyxy, 1 if seen.all() else part.cover.sum() / self.cover.sum()
            # A cut line can graze the edge for a long way and still show almost nothing.
            slight = part.cover.sum() < 1.5 * max(box.width, box.height)
        lost = share < 0.8 and (slight or max(box.width, box.height) < SLIVER_PX)
        required, whole = self.required and not lost, self.whole and bool(share == 1)
        return replace(part, x=part.x - left, y=part.y - top, required=required, whole=whole)

    def warped(self, matrix: NDArray[np.float64]) -> "Mark":
        """Under a 2 x 3 affine map of pixel edges. A box becomes the box around its image."""
        left, top = int(self.x.min()), int(self.y.min())
        right, bottom = int(self.x.max()) + 1, int(self.y.max()) + 1
        corners = np.array([(x, y, 1) for x in (left, right) for y in (top, bottom)]) @ matrix.T
        first = np.rint(corners.min(axis=0)).astype(np.int64)
        size = np.maximum(np.rint(corners.max(axis=0)).astype(np.int64) - first, 1)
        if self.boxed:
            x, y = np.stack((first, first + size - 1), axis=1)
            return replace(self, x=x, y=y)
        patch = np.zeros((bottom - top, right - left), np.float32)
        patch[self.y - top, self.x - left] = self.cover
        local = matrix.copy()
        local[:, 2] += matrix[:, :2] @ (left, top) - first
        cover = warp(patch, local, (int(size[0]), int(size[1])))
        # However much it shrinks, a label never vanishes.
        y, x = np.nonzero(cover >= min(0.05, cover.max()))
        return replace(self, x=x + first[0], y=y + first[1], cover=cover[y, x].astype(np.float32))

    def _inside(self, box: Box) -> NDArray[np.bool_]:
        x, y = self.x, self.y
        return (x >= box.left) & (x < box.right) & (y >= box.top) & (y < box.bottom)


@dataclass(frozen=True)
class Scene:
    pixels: NDArray[np.uint8]
    """(height, width, channels). It may be mapped from a file."""
    marks: tuple[Mark, ...]
    name: str = ""
    """Of the image, for a report."""

    def labelled(self) -> NDArray[np.bool_]:
        """(height, width), true where a mark lies."""
        mask = np.zeros(self.pixels.shape[:2], np.bool_)
        for mark in self.marks:
            mask[mark.index()] = True
        return mask

    def cut(self, left: int, top: int, width: int, height: int) -> "Scene":
        """A window of the scene. Where it reaches outside, it is black, as a padded tile is."""
        pixels = np.zeros((height, width, self.pixels.shape[2]), np.uint8)
        x0, y0 = max(left, 0), max(top, 0)
        seen = self.pixels[y0 : max(top + height, 0), x0 : max(left + width, 0)]
        pixels[y0 - top : y0 - top + seen.shape[0], x0 - left : x0 - left + seen.shape[1]] = seen
        return Scene(pixels, cut_marks(self.marks, left, top, width, height))

    def warped(self, matrix: NDArray[np.float64], width: int, height: int) -> "Scene":
        """The window at the origin, after a 2 x 3 affine map of pixel edges."""
        pixels = np.atleast_3d(warp(self.pixels, matrix, (width, height)))
        marks = (mark.warped(matrix) for mark in self.marks)
        return Scene(pixels, cut_marks(marks, 0, 0, width, height))


def cut_marks(
    marks: Iterable[Mark], left: int, top: int, width: int, height: int
) -> tuple[Mark, ...]:
    parts = (mark.cut(left, top, width, height) for mark in marks)
    return tuple(part for part in parts if part is not None)


def warp(values: NDArray[Any], matrix: NDArray[np.float64], wh: tuple[int, int]) -> NDArray[Any]:
    """OpenCV maps pixel centres, which lie half a pixel from the edges that `matrix` maps."""
    centred = matrix.astype(np.float64)
    centred[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    return cv2.warpAffine(values, centred, wh)
