"""Decides whether a tile must go to the detector.

The screen network scores every cell of the tile. Its threshold is so low that a plate's own dots
reach it here and there, so the outliner takes a second look at each cell that does. That costs a
five-hundredth of what the detector would.
"""

import numpy as np
from numpy.typing import NDArray

from engines.backends.cpu_network import load_network
from engines.backends.protocol import check_scores
from engines.model import OUTLINER, SCREEN, Model
from inspection.rows import Pixels

_WINDOW_PX = 64
_AROUND_CELL_PX = 8
_MOST_SECOND_LOOKS = 128


class CpuScreen:
    def __init__(self, model: Model, threads: int) -> None:
        self._tile_px = model.card.tile_px
        self._screen = load_network(model, SCREEN, self._tile_px, threads)
        self._outliner = load_network(model, OUTLINER, _WINDOW_PX, threads)

    def suspects(self, tile: Pixels, threshold: float, second_threshold: float | None) -> bool:
        scores = self.cell_scores(tile)
        rows, columns = np.nonzero(scores >= threshold)
        if second_threshold is None or len(rows) > _MOST_SECOND_LOOKS:
            return len(rows) > 0
        cell_px = self._tile_px // len(scores)
        return any(
            self.second_look(tile, int(rows[i]), int(columns[i]), cell_px) >= second_threshold
            for i in np.argsort(-scores[rows, columns])
        )

    def cell_scores(self, tile: Pixels) -> NDArray[np.float32]:
        """(rows, columns)."""
        scores = self._screen(tile)
        check_scores(scores, "screen")
        return scores

    def second_look(self, tile: Pixels, row: int, column: int, cell_px: int) -> float:
        """The outliner's highest score in and around one cell."""
        window, centre = [], []
        for index, size_px in zip((row, column), tile.shape, strict=False):
            first = index * cell_px
            start = max(min(first - (_WINDOW_PX - cell_px) // 2, size_px - _WINDOW_PX), 0)
            window.append(slice(start, start + _WINDOW_PX))
            stop = min(first + cell_px + _AROUND_CELL_PX, size_px)
            centre.append(slice(max(first - _AROUND_CELL_PX - start, 0), stop - start))
        cover = self._outliner(tile[*window])
        check_scores(cover, "outliner")
        return float(cover[*centre].max(initial=0))
