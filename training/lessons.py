"""For each of a model's networks: which batches it sees, and its loss on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from networks.ayolov5 import Ayolov5
from training.data.augmentation import augmented
from training.data.dataset import Dataset
from training.data.scenes import Scene
from training.losses import detection_loss, outline_loss, presence_loss


@dataclass(frozen=True)
class Batches:
    """One kind of batch."""

    size_px: int
    scenes: int
    defects: float
    """Mean number in a scene."""
    mosaic_share: float = 0.05

    def draw(self, data: Dataset, rng: np.random.Generator, share: float = 1) -> list[Scene]:
        """A batch, or a share of one."""
        size = min(self.size_px, data.tile_px)

        def window(width: int, height: int) -> Scene:
            return data.draw(width, height, self.defects * width * height / size**2, rng)

        count = round(share * self.scenes * self.size_px**2 / size**2)
        return [augmented(window, size, self.mosaic_share, rng) for _ in range(count)]


@dataclass(frozen=True)
class Lesson:
    name: str
    network: nn.Module
    loss: Callable[[Any, Sequence[Scene]], Tensor]
    """From the network's output and the scenes that it saw."""
    batches: Callable[[float, np.random.Generator], Batches]
    """The next kind of batch, given the progress from 0 to 1."""
    rate: float
    freeze_norms_from: float = 0.9
    showings: int = 1
    """Of a scene, on average. A very small network learns faster than scenes are drawn."""


def screen_lesson(network: nn.Module) -> Lesson:
    # A false alarm costs one tile's time; a miss would cost the screen its place.
    loss = partial(presence_loss, miss_cost=4.0)
    batches = Batches(144, 48, 2.5)
    return Lesson("screen", network, loss, lambda *_: batches, rate=4e-3, showings=6)


def outliner_lesson(network: nn.Module) -> Lesson:
    batches = Batches(112, 24, 2.5)
    return Lesson("outliner", network, outline_loss, lambda *_: batches, rate=5e-3, showings=3)


def detector_lesson(network: Ayolov5) -> Lesson:
    def loss(output: tuple[Tensor, Tensor], scenes: Sequence[Scene]) -> Tensor:
        raw, hint = output
        return detection_loss(raw, network.head, scenes) + 0.3 * presence_loss(hint, scenes)

    return Lesson("detector", network, loss, _detector_batches, rate=3e-3, freeze_norms_from=0.6)


# Small, crowded crops teach most for their cost. But Meta-ACON and both kinds of attention pool
# over the whole input, so the detector must also see whole tiles, some nearly empty. A batch
# of one tile has no useful statistics; those come once the batch norms are frozen.
_DETECTOR_BATCHES = (
    Batches(128, 12, 2.5, mosaic_share=0.1),
    Batches(224, 4, 4.0, mosaic_share=0.25),
    Batches(320, 3, 5.0, mosaic_share=0.25),
    Batches(640, 1, 10.0, mosaic_share=0.1),
    Batches(640, 1, 1.5, mosaic_share=0.0),
)


def _detector_batches(progress: float, rng: np.random.Generator) -> Batches:
    if progress < 0.2:
        shares = (0.8, 0.2, 0.0, 0.0, 0.0)
    elif progress < 0.6:
        shares = (0.5, 0.3, 0.2, 0.0, 0.0)
    else:
        shares = (0.4, 0.15, 0.15, 0.22, 0.08)
    return _DETECTOR_BATCHES[rng.choice(len(shares), p=shares)]
