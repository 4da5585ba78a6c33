"""Rows that are decoded from the top down, in chunks, and held until they are released."""

from collections import deque
from collections.abc import Generator
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Chunks:
    def __init__(self, chunks: Generator[NDArray[Any], None, None]) -> None:
        self._chunks = chunks
        self._held: deque[tuple[int, NDArray[Any]]] = deque()
        self._decoded_rows = self._released_rows = 0

    def read(self, top: int, bottom: int) -> NDArray[Any]:
        while self._decoded_rows < bottom:
            chunk = next(self._chunks)
            self._held.append((self._decoded_rows, chunk))
            self._decoded_rows += len(chunk)
            self.release(self._released_rows)
        parts = [
            c[max(top - first, 0) : bottom - first] for first, c in self._held if first < bottom
        ]
        return np.concatenate(parts)

    def release(self, bottom: int) -> None:
        self._released_rows = bottom
        while self._held and self._held[0][0] + len(self._held[0][1]) <= bottom:
            self._held.popleft()

    def close(self) -> None:
        self._chunks.close()
