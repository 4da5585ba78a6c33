"""RoI pooling and deformable sampling by `grid_sample`, which TensorRT takes with no plugin.

Positions are in FP32 whatever the maps' type: bf16 cannot tell neighbouring cells apart.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

BINS = 7
TAPS = 9
_FINEST_BOX_CELLS = 10
"""A box is pooled from the level at which its side is about this long."""


def pooled(maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
    """RoIAlign with one sample a bin: (batch, boxes, BINS ** 2, channels), row by row.

    `maps` are square and FP32. `boxes` are (batch, boxes, 4): centre and size, as shares of the
    tile. A box between two levels gets a blend, so no rounding can flip it to other features.
    """
    within = (_lattice(BINS, boxes.device) + 0.5) / BINS - 0.5
    grid = 2 * (boxes[:, :, None, :2] + within * boxes[:, :, None, 2:]) - 1
    side = (boxes[..., 2:3] * boxes[..., 3:]).sqrt() * (maps[0].shape[3] / _FINEST_BOX_CELLS)
    wanted = side.log2().clamp(0, len(maps) - 1)
    parts = []
    for level, features in enumerate(maps):
        share = (1 - (wanted - level).abs()).clamp(min=0)
        # Points far outside cost no reads, and no scattered additions in the backward pass.
        points = torch.where(share[..., None] > 0, grid, 3.0)
        parts.append(functional.grid_sample(features, points, align_corners=False) * share[:, None])
    return sum(parts[1:], parts[0]).permute(0, 2, 3, 1)


def deformed(features: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Each cell's 3 x 3 neighbours, moved and weighted: (batch, channels x TAPS, side, side).

    `offsets` has x and y, in cells, for each tap in turn; `weights` has a channel for each tap.
    A 1 x 1 convolution of the result is a modulated deformable convolution (Zhu et al., 2019).
    """
    _, channels, _, side = features.shape
    regular = _lattice(side, features.device) + _lattice(3, features.device)[:, None] - 1
    moves = offsets.float().reshape(-1, TAPS, 2, side * side).transpose(2, 3)
    grid = (regular + 0.5 + moves) * (2 / side) - 1
    taps = functional.grid_sample(features.float().contiguous(), grid, align_corners=False)
    weighted = taps.to(features.dtype) * weights.reshape(-1, 1, TAPS, side * side)
    return weighted.reshape(-1, channels * TAPS, side, side)


def _lattice(side: int, device: torch.device) -> Tensor:
    """(side ** 2, 2): x and y of each cell, row by row."""
    steps = torch.arange(side, device=device).float()
    return torch.stack((steps.expand(side, -1), steps[:, None].expand(-1, side)), 2).flatten(0, 1)
