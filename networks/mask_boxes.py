"""Turns a mask into scored boxes inside the graph, so that a segmenter serves as a detector."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from networks.blocks import joined, to_score
from networks.detector import Decoder

_LEAST_COVER = 0.03
"""A little above the tracer's, so that one box never stands for two outlines."""
_LEAST_LOGIT = math.log(_LEAST_COVER / (1 - _LEAST_COVER))
_NOTHING = -1e5
_CLASS_CELLS = 3


class MaskBoxes(Decoder):
    """One prediction for each cell. Only the highest cell of each connected region has a score.

    Its box is around the part of the region that is at least half as covered as that cell, which
    is also how an outline's box is defined. A region that winds on for more than a tile's side
    can give several boxes, and all of them point to its one outline.
    """

    def __init__(self, size_px: int, cell_px: int) -> None:
        super().__init__()
        self.cell_px, self.side = cell_px, size_px // cell_px

    def forward(self, output: tuple[Tensor, Tensor]) -> Tensor:
        logits, kinds = output
        cover = logits.sigmoid()
        cells = torch.arange(self.side, device=logits.device).float()
        x, y = cells.expand(self.side, -1), cells[:, None].expand(-1, self.side)

        edge = self._greatest_in_region(cover, logits >= _LEAST_LOGIT).clamp(min=_LEAST_COVER) / 2
        inside = (cover >= edge) & (logits >= _LEAST_LOGIT)
        # Negated, the left and the top are greatest values too.
        centres = torch.stack((-x - 0.5, -y - 0.5, x + 0.5, y + 0.5))
        sides = centres + _reach(logits, (edge / (1 - edge)).log())
        rank = logits + (y * self.side + x) * (0.02 / self.side**2)  # A plateau has one top too.
        own = joined(rank, sides)
        best = self._greatest_in_region(own, inside)
        top = inside & (own[:, :1] >= best[:, :1])

        sides = torch.where(top, best[:, 1:], centres + 0.5) * self.cell_px
        score = to_score(torch.where(top, logits, -30.0))
        votes = functional.avg_pool2d(kinds * cover, _CLASS_CELLS, 1, _CLASS_CELLS // 2)
        kind = votes.argmax(dim=1, keepdim=True).float()
        return joined(-sides[:, :2], sides[:, 2:], score, kind).flatten(2).transpose(1, 2)

    def _greatest_in_region(self, values: Tensor, inside: Tensor) -> Tensor:
        """Values spread by one cell a step, and never across a cell that is outside."""
        ceiling = torch.where(inside, -_NOTHING, _NOTHING)
        values = torch.minimum(values, ceiling)
        for _ in range(self.side - 1):
            values = torch.minimum(functional.max_pool2d(values, 3, 1, 1), ceiling)
        return values


def _reach(logits: Tensor, edge: Tensor) -> Tensor:
    """In cells: how far left, up, right and down of a cell's centre its logit falls to `edge`."""
    x = functional.pad(logits, (1, 1, 1, 1), mode="replicate")
    beside = joined(x[..., 1:-1, :-2], x[..., :-2, 1:-1], x[..., 1:-1, 2:], x[..., 2:, 1:-1])
    return ((logits - edge) / (logits - beside).clamp(min=1e-3)).clamp(0, 1)
