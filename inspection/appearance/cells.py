"""The grid of small squares to which a region is reduced. Every later step works on cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.rows import Pixels
from inspection.tiling import origins

CELL_PX = 16

Floats = NDArray[np.float32]
Grey = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Image = TypeVar("Image", bound=NDArray[Any])


@dataclass(frozen=True)
class Cells:
    """Cells from the region's top left corner. Like tiles, the last are pulled back to the edge."""

    region: Box

    @cached_property
    def lefts(self) -> NDArray[np.int64]:
        return np.add(origins(self.region.width, CELL_PX, 0), self.region.left, dtype=np.int64)

    @cached_property
    def tops(self) -> NDArray[np.int64]:
        return np.add(origins(self.region.height, CELL_PX, 0), self.region.top, dtype=np.int64)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.tops), len(self.lefts)

    def touching(self, box: Box) -> tuple[slice, slice]:
        """The rows and columns of the cells that share a pixel with `box`."""
        top, bottom = self.tops.searchsorted((box.top - CELL_PX + 1, box.bottom)).tolist()
        left, right = self.lefts.searchsorted((box.left - CELL_PX + 1, box.right)).tolist()
        return slice(top, bottom), slice(left, right)

    def box(self, column: int, row: int, columns: int, rows: int) -> Box:
        """The pixels of a block of cells."""
        right, bottom = self.lefts[column + columns - 1], self.tops[row + rows - 1]
        return Box(
            *map(int, (self.lefts[column], self.tops[row], right + CELL_PX, bottom + CELL_PX))
        )


def to_grey(pixels: Pixels) -> Grey:
    if pixels.shape[2] == 1 or not pixels.size:
        return pixels[..., 0]
    return cast(Grey, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def resized(image: Image, columns: int, rows: int, how: int = cv2.INTER_AREA) -> Image:
    return cast(Image, cv2.resize(image, (columns, rows), interpolation=how))


def halved(image: Image) -> Image:
    """Means of 2 x 2 pixels. OpenCV does this several times faster than any other reduction."""
    return resized(image, image.shape[1] // 2, image.shape[0] // 2)


def grown(mask: Mask, by_cells: int) -> Mask:
    square = np.ones((2 * by_cells + 1,) * 2, np.uint8)
    return cast(Mask, cv2.dilate(mask.view(np.uint8), square).view(np.bool_))


def running_median(values: NDArray[Any], reach: int) -> Floats:
    """The median of each value and the `reach` values on either side of it."""
    padded = np.pad(values.astype(np.float32), reach, mode="reflect")
    return np.sort(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1))[:, reach]


def runs(flags: Mask, at_least: int = 1) -> list[tuple[int, int]]:
    """Start and end of each run of `at_least` or more True values."""
    steps = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    return [(start, end) for start, end in steps.tolist() if end - start >= at_least]


def percentiles(values: NDArray[Any], *percents: float) -> list[float]:
    """Of an even sample of a few thousand of the values, of which there must be at least one."""
    sample = np.sort(values.ravel()[:: values.size // 4096 | 1])
    return [float(sample[round(percent / 100 * (len(sample) - 1))]) for percent in percents]
