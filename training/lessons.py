"""For each of a model's networks: which batches it sees, and what it must get right on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import nn

from networks.architectures import Architecture, Learning
from networks.detector import Detector
from networks.screen import CELL_PX
from training.data.dataset import Dataset
from training.objectives.cover import Cover
from training.objectives.presence import Presence
from training.objectives.protocol import Objective

_BATCH_PIXELS = 16 * 128**2
"""As the detector sees them. On a CPU, many small steps teach more than a few large ones."""
_FEWEST_FOR_NORMS = 4


@dataclass(frozen=True)
class Batches:
    """One kind of batch."""

    size_px: int
    scenes: int
    defects: float
    """Mean number in a scene."""
    mosaic_share: float = 0.05


@dataclass(frozen=True)
class Lesson:
    name: str
    network: nn.Module
    objective: Objective
    batches: Callable[[float, np.random.Generator], Batches]
    """The next kind of batch, given the progress from 0 to 1."""
    learning: Learning
    freeze_norms_from: float = 0.9
    repeat_share: float = 0.0
    """Of a batch, shown again because it was hard."""
    repeats_only_clean: bool = False
    shift_px: int = 0


def screen_lesson(network: nn.Module) -> Lesson:
    # A false alarm costs one tile's time; a miss would cost the screen its place.
    objective, batches = Presence(CELL_PX, miss_cost=4.0), Batches(144, 48, 2.5)
    # A very small network learns faster than scenes are drawn.
    learning = Learning(4e-3)
    return Lesson(
        "screen", network, objective, lambda *_: batches, learning, repeat_share=5 / 6, shift_px=16
    )


def outliner_lesson(network: nn.Module) -> Lesson:
    batches, learning = Batches(112, 24, 2.5), Learning(5e-3)
    return Lesson(
        "outliner", network, Cover(), lambda *_: batches, learning, repeat_share=2 / 3, shift_px=16
    )


def detector_lesson(
    network: Detector, objective: Objective, data: Dataset, architecture: Architecture
) -> Lesson:
    """Small, crowded crops teach most for their cost. But Meta-ACON and both kinds of attention
    pool over the whole input, so the detector must also see whole tiles, some nearly empty.
    """
    grain_px = 32 * data.shrink
    crop_px = data.tile_px if architecture.whole_tiles else data.crop_px
    middle_px = int(np.sqrt(crop_px * data.tile_px) // grain_px) * grain_px

    def count(size_px: int) -> int:
        return max(round(_BATCH_PIXELS * (data.shrink / size_px) ** 2), 1)

    def batches(progress: float, rng: np.random.Generator) -> Batches:
        shares = (
            (0.8, 0.2, 0)
            if progress < 0.2
            else (0.65, 0.35, 0)
            if progress < 0.6
            else (0.4, 0.25, 0.35)
        )
        size_px = int(rng.choice((crop_px, middle_px, data.tile_px), p=shares))
        defects = 2.5 * (size_px / 128) ** 0.8
        if size_px == data.tile_px and rng.random() < 0.25:
            return Batches(size_px, count(size_px), 1.5, 0)
        mosaic_share = 0.1 if size_px <= 128 * data.shrink or progress > 0.85 else 0.3
        return Batches(size_px, count(size_px), defects, mosaic_share)

    # A batch of a tile or two has no useful statistics; those come once the norms are frozen.
    frozen_from = 0.6 if count(data.tile_px) < _FEWEST_FOR_NORMS else 0.9
    return Lesson(
        *("detector", network, objective, batches, architecture.learning, frozen_from),
        repeat_share=1 / 8,
        repeats_only_clean=True,
    )
