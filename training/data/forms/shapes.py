"""Labelled shapes, in pixel edges, and the pixels that they cover."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.records import InputError
from training.data.scenes import Ints, Mark

MAX_MARK_PX = 1 << 18
"""A defect of more pixels is kept as its box, which bounds memory."""
BAND_PX = 1 << 23

Points = NDArray[np.float64]
"""(count, 2) x and y."""

_LINE_PX = 3
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Rectangle:
    xyxy: tuple[float, ...]
    relative: bool = False
    """Whether it is in shares of the image's size."""


@dataclass(frozen=True)
class Outline:
    """Filled polygons, or else lines and points."""

    paths: tuple[Points, ...]
    filled: bool = True
    relative: bool = False


@dataclass(frozen=True)
class Runs:
    """Lengths that are alternately outside and inside, along the rows or columns of a window."""

    lengths: Ints
    window: Box
    by_column: bool = False


Shape = Rectangle | Outline | Runs


class Patch:
    """Gathers the pixels of one defect."""

    def __init__(self) -> None:
        self.box: Box | None = None
        self._count = 0
        self._pieces: list[tuple[Ints, Ints]] = []

    def add(self, x: Ints, y: Ints) -> None:
        if len(x):
            box = Box(int(x.min()), int(y.min()), int(x.max()) + 1, int(y.max()) + 1)
            self._grow(box, len(x), [(x, y)])

    def absorb(self, other: "Patch") -> None:
        if other.box:
            self._grow(other.box, other._count, other._pieces)

    def mark(self, kind: int) -> Mark | None:
        if not self._pieces:
            return Mark.of_box(kind, self.box) if self.box else None
        x, y = (np.concatenate(axis, dtype=np.int64) for axis in zip(*self._pieces, strict=True))
        return Mark(kind, x, y, np.ones(len(x), np.float32))

    def _grow(self, box: Box, count: int, pieces: list[tuple[Ints, Ints]]) -> None:
        self.box = self.box | box if self.box else box
        self._count += count
        self._pieces += pieces
        if self._count > MAX_MARK_PX:
            self._pieces = []


def points(flat: Sequence[float], least: int = 1) -> Points:
    if len(flat) % 2 or len(flat) < 2 * least:
        raise InputError(f"expected at least {least} pairs of x and y, not {len(flat)} numbers")
    return np.array(flat, np.float64).reshape(-1, 2)


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Points:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return np.stack((x + radius_x * np.cos(angles), y + radius_y * np.sin(angles)), axis=1)


def turned(path: Points, degrees: float) -> Points:
    """Clockwise as it is seen, about its centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = path.mean(axis=0)
    return np.asarray((path - centre) @ np.array(((cos, sin), (-sin, cos))) + centre)


def extent(shape: Shape, width: int, height: int) -> Box:
    """The box around a shape, which may reach outside the image. Only a rectangle's is empty."""
    if isinstance(shape, Runs):
        return shape.window
    scale = (width, height) if shape.relative else (1, 1)
    if isinstance(shape, Outline):
        corners = np.concatenate(shape.paths) * scale
        low, high = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
        box = Box(*map(int, low), *map(int, np.maximum(high, low + 1)))
        return box if shape.filled else box.grown(_LINE_PX // 2 + 1)
    edges = []
    for axis in (0, 1):
        start, end = sorted(edge * scale[axis] for edge in shape.xyxy[axis::2])
        first, last = math.floor(start + 0.5), math.floor(end + 0.5)
        edges.append(
            (int(start), int(start) + 1) if first == last and end > start else (first, last)
        )
    (left, right), (top, bottom) = edges
    return Box(left, top, right, bottom)


def marked(shape: Shape, kind: int, width: int, height: int) -> Mark | None:
    """The part that lies in the image, if any does."""
    box = extent(shape, width, height) & Box(0, 0, width, height)
    if not box.area:
        return None
    if isinstance(shape, Rectangle):
        return Mark.of_box(kind, box)
    patch = Patch()
    scale = (width, height) if isinstance(shape, Outline) and shape.relative else (1, 1)
    for x, y in _drawn(shape, box, scale) if isinstance(shape, Outline) else _unrolled(shape):
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        patch.add(x[inside], y[inside])
    return patch.mark(kind)


def _drawn(shape: Outline, box: Box, scale: tuple[int, int]) -> Iterator[tuple[Ints, Ints]]:
    rows = max(BAND_PX // box.width, 1)
    for top in range(box.top, box.bottom, rows):
        band = np.zeros((min(rows, box.bottom - top), box.width), np.uint8)
        for path in shape.paths:
            # OpenCV draws through pixel centres. Its fixed point holds 27 bits of whole pixels.
            local = (path * scale - (box.left + 0.5, top + 0.5)).clip(-1e6, 1e6)
            fixed = np.rint(local * (1 << _SUBPIXEL_BITS)).astype(np.int32)
            if shape.filled:
                cv2.fillPoly(band, [fixed], 1, shift=_SUBPIXEL_BITS)
            else:
                line = np.concatenate((fixed[:1], fixed))
                cv2.polylines(band, [line], False, 1, _LINE_PX - 1, shift=_SUBPIXEL_BITS)
        y, x = np.nonzero(band)
        yield x + box.left, y + top


def _unrolled(shape: Runs) -> Iterator[tuple[Ints, Ints]]:
    window, ends = shape.window, np.cumsum(shape.lengths)
    if (shape.lengths < 0).any() or not len(ends) or ends[-1] != window.area:
        raise InputError(f"its run lengths do not fill {window.width} x {window.height} px")
    ends, inside = ends[1::2], np.cumsum(shape.lengths[1::2])
    total = int(inside[-1]) if len(inside) else 0
    for first in range(0, total, MAX_MARK_PX):
        nth = np.arange(first, min(first + MAX_MARK_PX, total))
        run = np.searchsorted(inside, nth, side="right")
        line, step = np.divmod(
            ends[run] - inside[run] + nth, window.height if shape.by_column else window.width
        )
        x, y = (line, step) if shape.by_column else (step, line)
        yield x + window.left, y + window.top
