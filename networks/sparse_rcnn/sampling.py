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
    shares = [(1 - (wanted - level).abs()).clamp(min=0) for level in range(len(maps))]
    return _sampled(maps, grid, shares)


def deformed(features: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    """Each cell's 3 x 3 neighbours, moved and weighted: (batch, channels x TAPS, side, side).

    `offsets` has x and y, in cells, for each tap in turn; `weights` has a channel for each tap.
    A 1 x 1 convolution of the result is a modulated deformable convolution (Zhu et al., 2019).
    """
    _, channels, _, side = features.shape
    regular = _lattice(side, features.device)[:, None] + _lattice(3, features.device) - 1
    moves = offsets.float().permute(0, 2, 3, 1).reshape(-1, side * side, TAPS, 2)
    grid = (regular + 0.5 + moves) * (2 / side) - 1
    shares = weights.float().permute(0, 2, 3, 1).reshape(-1, side * side, TAPS)
    taps = _sampled([features.float()], grid, [shares]).to(features.dtype)
    return taps.transpose(2, 3).reshape(-1, side, side, channels * TAPS).permute(0, 3, 1, 2)


def _sampled(maps: Sequence[Tensor], grid: Tensor, shares: Sequence[Tensor]) -> Tensor:
    """The sum over the maps of share times bilinear sample: (batch, groups, points, channels).

    `grid` is (batch, groups, points, 2), from -1 to 1. Each share has its first three sizes, or 1.
    """
    if maps[0].requires_grad and grid.is_cpu and not torch.compiler.is_compiling():
        return _gathered(maps, grid, shares)
    parts = []
    for features, share in zip(maps, shares, strict=True):
        points = torch.where(share[..., None] > 0, grid, 3.0)  # Points far outside cost no reads.
        parts.append(functional.grid_sample(features, points, align_corners=False) * share[:, None])
    return sum(parts[1:], parts[0]).permute(0, 2, 3, 1)


def _gathered(maps: Sequence[Tensor], grid: Tensor, shares: Sequence[Tensor]) -> Tensor:
    """The same as weighted sums of whole cells, which a CPU trains through far faster."""
    rows, weights, used, first = [], [], [], 0
    scene = torch.arange(len(grid))[:, None, None]
    for features, share in zip(maps, shares, strict=True):
        side = features.shape[3]
        place = ((grid + 1) * (side / 2) - 0.5).movedim(3, 0).contiguous()
        low = place.detach().floor()
        part, cell = place - low, torch.stack((low, low + 1), dim=1)
        inside = cell.clamp(0, side - 1)
        across, down = torch.stack((1 - part, part), dim=1) * (1 - (cell - inside).abs()).relu()
        x, y = inside.long()
        rows.append(((first + (scene * side + y) * side)[:, None] + x).flatten(0, 1))
        weights.append(((down * share)[:, None] * across).flatten(0, 1))
        used.append((share > 0).expand_as(rows[-1]))
        first += len(features) * side * side
    table = torch.cat([features.permute(0, 2, 3, 1).flatten(0, 2) for features in maps])
    row, weight, use = (torch.cat(part).flatten(1).T for part in (rows, weights, used))
    counts = use.sum(dim=1)
    sums = functional.embedding_bag(
        row[use], table, counts.cumsum(0) - counts, mode="sum", per_sample_weights=weight[use]
    )
    return sums.reshape(*grid.shape[:3], -1)


def _lattice(side: int, device: torch.device) -> Tensor:
    """(side ** 2, 2): x and y of each cell, row by row."""
    steps = torch.arange(side, device=device).float()
    return torch.stack((steps.expand(side, -1), steps[:, None].expand(-1, side)), 2).flatten(0, 1)
