"""Labelled shapes, in pixel edges, and the pixels that they cover."""

import math
from collections.abc import Callable, Iterator, Sequence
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
MAX_CROSSINGS = 1000
"""Of one row by a polygon's sides. OpenCV's time grows with their square."""
MAX_REACH = 10
"""A shape that has to be drawn may span so many times its image's width or height."""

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


@dataclass(frozen=True)
class Inset:
    """A picture whose light pixels are inside. It is decoded only once it is known to fit."""

    bands: Callable[[], Iterator[NDArray[np.bool_]]]
    window: Box


Shape = Rectangle | Outline | Runs | Inset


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

    def add_band(self, covered: NDArray[np.uint8], left: int, top: int) -> None:
        if self._count + (count := int(np.count_nonzero(covered))) <= MAX_MARK_PX:
            y, x = np.nonzero(covered)
            self.add(x + left, y + top)
        elif count:
            x0, y0, across, down = cv2.boundingRect(covered)
            self._grow(Box(x0, y0, x0 + across, y0 + down).moved(left, top), count, [])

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
    if isinstance(shape, Runs | Inset):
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


def work_px(shape: Shape, box: Box, image: Box) -> int:
    """How many pixels `marked` visits for a shape with this extent."""
    if isinstance(shape, Rectangle) or not (box & image).area:
        return 0
    if isinstance(shape, Runs):
        return int(shape.lengths[1::2].sum())
    return box.area if isinstance(shape, Inset) else (box & image).area


def marked(shape: Shape, kind: int, width: int, height: int) -> Mark | None:
    """The part that lies in the image, if any does."""
    whole = extent(shape, width, height)
    if not (box := whole & Box(0, 0, width, height)).area:
        return None
    if isinstance(shape, Rectangle):
        return Mark.of_box(kind, box)
    if whole.width > MAX_REACH * width or whole.height > MAX_REACH * height:
        raise InputError(f"it spans {whole.width} x {whole.height} px, far beyond its image")
    patch = Patch()
    if isinstance(shape, Runs):
        for x, y in _unrolled(shape):
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            patch.add(x[inside], y[inside])
    elif isinstance(shape, Inset):
        top = whole.top
        for band in shape.bands():
            rows = slice(max(box.top - top, 0), max(box.bottom - top, 0))
            part = band[rows, box.left - whole.left : box.right - whole.left]
            patch.add_band(np.ascontiguousarray(part).view(np.uint8), box.left, top + rows.start)
            top += len(band)
    else:
        for top, drawn in _drawn(shape, box, (width, height) if shape.relative else (1, 1)):
            patch.add_band(drawn, box.left, top)
    return patch.mark(kind)


def _drawn(
    shape: Outline, box: Box, scale: tuple[int, int]
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each band of the box, with its first row."""
    if shape.filled and any(
        _crossings(p) > MAX_CROSSINGS for p in shape.paths if len(p) > MAX_CROSSINGS
    ):
        raise InputError(f"the polygon's sides cross one row more than {MAX_CROSSINGS} times")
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
        yield top, band


def _crossings(path: Points) -> int:
    """The most sides that cross one row."""
    tops, bottoms = np.sort(np.sort((path[:, 1], np.roll(path[:, 1], 1)), axis=0), axis=1)
    return int((tops.searchsorted(tops, "right") - bottoms.searchsorted(tops, "right")).max())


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
