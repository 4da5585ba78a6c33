"""A fixed ring of rows in shared memory: one process fills it, another reads it.

Rows are numbered from the ring's creation, so a number never comes round again. How far the writer
has come travels by message (see `camera.feed`), which also orders the two processes' memory.
"""

import mmap
import os
import weakref
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


class Ring:
    """Allocated and touched once. It has no name in the system, so no crash can leak it."""

    def __init__(self, rows: int, columns: int, descriptor: int | None = None) -> None:
        """With the `descriptor` of another process's ring, it is the same ring."""
        self.rows, self.columns = rows, columns
        size = mmap.PAGESIZE + rows * columns
        self.descriptor = os.memfd_create("ring") if descriptor is None else descriptor
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, size)
        memory = mmap.mmap(self.descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        self._released = np.ndarray(1, np.int64, memory)
        self._pixels = np.ndarray((rows, columns), np.uint8, memory, mmap.PAGESIZE)

    @property
    def released(self) -> int:
        """The first row that the reader still needs."""
        return int(self._released[0])

    def release(self, bottom: int) -> None:
        self._released[0] = max(self.released, bottom)

    def has_room(self, bottom: int) -> bool:
        """Whether rows up to `bottom` can be written without touching an unread one."""
        return bottom - self.released <= self.rows

    def spans(self, top: int, bottom: int) -> Iterator[NDArray[np.uint8]]:
        """Views of rows `top` up to `bottom`: one, or two where they wrap round."""
        while top < bottom:
            span = self._pixels[top % self.rows :][: bottom - top]
            yield span
            top += len(span)

    def read(self, top: int, bottom: int) -> NDArray[np.uint8]:
        """A view, or a copy where the rows wrap round."""
        spans = list(self.spans(top, bottom)) or [np.empty((0, self.columns), np.uint8)]
        return spans[0] if len(spans) == 1 else np.concatenate(spans)
