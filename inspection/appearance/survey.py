"""The one pass over a region's pixels."""

import math
from collections.abc import Callable, Iterator
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.appearance.cells import (
    CELL_PX,
    Cells,
    Floats,
    Grey,
    Image,
    halved,
    resized,
    to_grey,
)
from inspection.appearance.probes import Probe, measure_probe, plan_probes
from inspection.appearance.slabs import Slabs
from inspection.geometry import Box
from inspection.rows import Rows

SMALLEST_PX = 2 * CELL_PX
THUMBNAIL_PX = 1200
_BAND_ROWS = 256
_HALF_CELL_PX = CELL_PX // 2
_SAMPLE_RUNS, _SAMPLE_RUN_PX = 8, 16

Spill = Callable[[NDArray[Any]], NDArray[Any]]
"""Gives an equal array that takes no memory until it is read."""


class Survey:
    """What is kept of a region. `add` may run on several threads: each writes to its own slabs."""

    def __init__(self, region: Box, cuts: tuple[bool, bool] = (False, False)) -> None:
        self.cells = Cells(region)
        self.cuts = cuts
        """Whether the surface goes on above the region, and below it."""
        self.level: Floats = np.zeros(self.cells.shape, np.float32)
        """Each cell's mean grey level."""
        self.variance: Floats = np.zeros(self.cells.shape, np.float32)
        """Within each cell, of means of 2 x 2 pixels, which keep the dots and halve the noise."""
        self.probes: dict[Box, Probe] = {}

        self.sampled_columns = _sample(np.arange(region.width)[None])[0]
        """From the region's left edge."""
        self.row_samples: Grey = np.zeros((region.height, len(self.sampled_columns)), np.uint8)

        self._slabs = Slabs(region)
        self._planned = plan_probes(self._slabs.boxes)
        self._measured: set[Box] = set()
        shrink = max(region.width, region.height) / THUMBNAIL_PX
        self._shrink = next((n for n in (2, 4, 8) if n >= shrink), CELL_PX)
        self._picture = np.zeros([n * CELL_PX // self._shrink for n in self.cells.shape], np.uint8)

    @property
    def complete(self) -> bool:
        return len(self._measured) == len(self._slabs.boxes)

    def add(self, top: int, rows: Grey) -> None:
        """Rows from `top` on, at the frame's full width."""
        left, _, right, _ = self.cells.region
        for slab, pixels in self._slabs.completed_by(top, rows[:, left:right]):
            self._measure_cells(slab, pixels)
            first = slab.top - self.cells.region.top
            self.row_samples[first : first + slab.height] = _sample(pixels)
            for box in self._planned.get(slab, ()):
                self.probes[box] = measure_probe(pixels[:, box.left - left : box.right - left])
            self._measured.add(slab)

    def put_away(self, spill: Spill) -> None:
        """Once it is complete."""
        self.level, self.variance = spill(self.level), spill(self.variance)
        self.row_samples, self._picture = spill(self.row_samples), spill(self._picture)

    def thumbnail(self) -> Grey:
        region = self.cells.region
        shrink = max(self._shrink, max(region.width, region.height) / THUMBNAIL_PX)
        size = (min(math.ceil(px / shrink), THUMBNAIL_PX) for px in (region.width, region.height))
        return resized(self._picture, *size)

    def _measure_cells(self, slab: Box, pixels: Grey) -> None:
        rows, columns = slab.height // CELL_PX, self.cells.shape[1]
        half = np.empty((rows * _HALF_CELL_PX, columns * _HALF_CELL_PX), np.uint8)
        whole = slab.width - slab.width % CELL_PX
        main = half[:, : whole // 2]
        cv2.resize(pixels[:, :whole], main.shape[::-1], main, interpolation=cv2.INTER_AREA)
        if whole < slab.width:
            half[:, whole // 2 :] = halved(pixels[:, -CELL_PX:])

        # 16 bits hold a pixel's square and a cell's sum exactly, and are twice as fast as floats.
        wide = half.astype(np.uint16)
        sums = wide.reshape(rows, _HALF_CELL_PX, -1).sum(axis=1, dtype=np.uint16)
        level = resized(sums.astype(np.float32), columns, rows) / _HALF_CELL_PX
        wide *= wide
        squares = halved(halved(halved(wide)))

        first = math.ceil((slab.top - self.cells.region.top) / CELL_PX)
        self.level[first : first + rows] = level
        self.variance[first : first + rows] = np.maximum(squares - level * level, 0)
        step = CELL_PX // self._shrink
        picture = level if step == 1 else resized(half, columns * step, rows * step)
        self._picture[first * step : (first + rows) * step] = picture


def _sample(rows: Image) -> Image:
    """A few short runs of each row, evenly spread. Runs, because memory is fetched in runs."""
    step = rows.shape[1] // _SAMPLE_RUNS
    start = max(step - _SAMPLE_RUN_PX, 0) // 2
    parts = rows[:, : step * _SAMPLE_RUNS].reshape(len(rows), _SAMPLE_RUNS, step)
    return cast(Image, parts[..., start : start + _SAMPLE_RUN_PX].reshape(len(rows), -1))


def bands(rows: Rows, top: int, bottom: int) -> Iterator[tuple[int, Grey]]:
    """Rows `top` up to `bottom`, a few at a time with the first one's number, then released."""
    for first in range(top, bottom, _BAND_ROWS):
        last = min(first + _BAND_ROWS, bottom)
        yield first, to_grey(rows.read(first, last))
        rows.release(last)


def survey_image(rows: Rows) -> Survey:
    """The survey of a whole image."""
    survey = Survey(Box(0, 0, rows.width, rows.height))
    for top, grey in bands(rows, 0, rows.height):
        survey.add(top, grey)
    return survey
