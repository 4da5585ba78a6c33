"""What the trainer needs from a data set."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from training.data.hard_spots import HardSpots
from training.data.scenes import Scene


class Dataset(Protocol):
    name: str
    fingerprint: str
    """It changes if the images, their labels or their split do."""
    simulated: bool
    painted_only: bool
    """Real images, but every defect on them is synthetic."""
    classes: tuple[str, ...]
    channels: int
    tile_px: int
    shrink: int
    """The detector may see a tile at this fraction of its size, and still see each defect."""
    crop_px: int
    """The smallest window that shows a defect well enough to learn from."""

    @property
    def hard_spots(self) -> HardSpots | None:
        """None for an endless data set, where no place comes twice."""

    def draw(self, width: int, height: int, defects: float, rng: np.random.Generator) -> Scene:
        """A random window to learn from, with about `defects` defects where the data allows."""

    def normal(self) -> Iterator[Scene]:
        """Whole images that show what the material may look like outside their labels."""

    def held_out(self) -> Iterator[Scene]:
        """Whole images that `draw` never shows, the same ones every time."""
