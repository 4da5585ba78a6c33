"""Finds the clean places that a detector takes for defects, such as a selvedge or the conveyor.

They are too rare for random windows to teach, and one of them rejects a whole good image.
"""

import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np

from inspection.geometry import Box
from inspection.rows import Pixels
from inspection.tiling import origins
from training.data.samples import Sample
from training.data.scenes import Mark, Scene

Strongest = Callable[[Pixels], tuple[float, Box]]
"""From a tile to its highest score, and that prediction's box."""

_LEAST_SCORE = 0.3
_SHARE_EACH, _LARGEST_SHARE = 0.005, 0.2
_REMEMBERED = 0.5


class HardSpots:
    def __init__(self, samples: Sequence[Sample], channels: int, tile_px: int) -> None:
        self._channels = channels
        self._tiles = [
            (sample, tile)
            for sample in samples
            for top in origins(sample.height, tile_px, 0)
            for left in origins(sample.width, tile_px, 0)
            for tile in [Box(left, top, left + tile_px, top + tile_px)]
            if not any(mark.touches(tile) for mark in sample.marks)
        ]
        self._order = itertools.cycle(np.random.default_rng(0).permutation(len(self._tiles)))
        self._scores = np.zeros(len(self._tiles))
        self._boxes: dict[int, Box] = {}

    @property
    def share(self) -> float:
        """Of the training windows, that should show one."""
        return min(_SHARE_EACH * len(self._boxes), _LARGEST_SHARE)

    def search(self, strongest: Strongest, seconds: float) -> None:
        """Each tile at most once. The next search goes on where this one ran out of time."""
        end_s = time.monotonic() + seconds
        for index in itertools.islice(self._order, len(self._tiles)):
            sample, tile = self._tiles[index]
            scene = sample.scene(self._channels).cut(tile.left, tile.top, tile.width, tile.height)
            score, box = strongest(scene.pixels)
            self._scores[index] *= _REMEMBERED
            if score >= max(_LEAST_SCORE, self._scores[index]):
                self._scores[index], self._boxes[index] = score, box.moved(tile.left, tile.top)
            if time.monotonic() > end_s:
                return

    def draw(self, rng: np.random.Generator) -> tuple[Scene, Mark]:
        """An image, and a place in it. That is no label of the image."""
        index = int(rng.choice(len(self._scores), p=self._scores / self._scores.sum()))
        return self._tiles[index][0].scene(self._channels), Mark.of_box(0, self._boxes[index])
