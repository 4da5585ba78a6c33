"""The protocol by which the rows of one panel are read and released."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from inspection.geometry import Box
from inspection.results import Fault

Pixels = NDArray[np.uint8]
"""(height, width, channels), with one channel or with three in RGB order."""


class RowsMissingError(Exception):
    """Rows of the panel are lost, damaged or late."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


class Rows(Protocol):
    """One panel's frame, read from the top down by one thread."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def simulated(self) -> bool:
        """Whether the rows come from a simulated camera."""

    def read(self, top: int, bottom: int) -> Pixels:
        """Rows `top` up to `bottom`, waiting for them to arrive. Raises RowsMissingError.

        The array may be a view, which stays valid until its rows are released.
        """

    def release(self, bottom: int) -> None:
        """Promise not to use any row above `bottom` again."""

    def confirm(self) -> None:
        """Wait for the frame's last row. Raises RowsMissingError unless every row has come."""


class ArrayRows:
    """An image in memory."""

    def __init__(self, pixels: NDArray[np.uint8], simulated: bool = False) -> None:
        self._pixels = np.atleast_3d(pixels)
        self.height, self.width = self._pixels.shape[:2]
        self.simulated = simulated

    def read(self, top: int, bottom: int) -> Pixels:
        return self._pixels[top:bottom]

    def release(self, bottom: int) -> None:
        """The caller owns the array, so there is nothing to free."""

    def confirm(self) -> None:
        """All rows were there from the start."""


class Strip:
    """The bands of a region that are still in hand, from which any window can be cut."""

    def __init__(self) -> None:
        self._bands: list[tuple[Box, Pixels]] = []

    @property
    def box(self) -> Box:
        return self._bands[0][0] | self._bands[-1][0]

    def extend(self, box: Box, pixels: Pixels, keep_rows: int) -> None:
        """Add the next band, and drop those that end more than `keep_rows` above it."""
        kept = [band for band in self._bands if band[0].bottom > box.top - keep_rows]
        self._bands = [*kept, (box, pixels)]

    def cut(self, window: Box) -> Pixels:
        """A copy of a window, black where it reaches outside the strip."""
        out = np.zeros((window.height, window.width, self._bands[0][1].shape[2]), np.uint8)
        for box, pixels in self._bands:
            common = box & window
            if common.area:
                out[_slices(common, window)] = pixels[_slices(common, box)]
        return out


def _slices(part: Box, whole: Box) -> tuple[slice, slice]:
    left, top, right, bottom = part.moved(-whole.left, -whole.top)
    return slice(top, bottom), slice(left, right)
