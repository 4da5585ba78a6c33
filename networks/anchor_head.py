"""Anchor heads, and the decoding of their outputs to scored boxes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn

from networks.blocks import to_score
from networks.detector import Anchors, Decoder, Detector


class Priors(NamedTuple):
    """What each prediction is relative to. All are (predictions, 2), in pixels, x first."""

    centre: Tensor
    size: Tensor
    reach: Tensor
    """How far a box's centre may lie from the cell's."""


class AnchorHead(nn.Module):
    """Predicts for every level, row, column and anchor, in that order of nesting.

    A raw prediction is two centre offsets, two log sizes, objectness and the class logits.
    """

    def __init__(
        self, channels: Sequence[int], strides: Sequence[int], anchors: Anchors, classes: int
    ) -> None:
        super().__init__()
        self.strides, self.anchors, self.fields = tuple(strides), anchors, 5 + classes
        self.levels = nn.ModuleList()
        for inputs, sizes in zip(channels, anchors, strict=True):
            level = nn.Conv2d(inputs, len(sizes) * self.fields, 1)
            assert level.bias is not None
            with torch.no_grad():  # Start from the anchors themselves, and from "nothing here".
                level.weight.mul_(0.1)
                level.bias.zero_().view(-1, self.fields)[:, 4] = -6
            self.levels.append(level)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        """(batch, predictions, 5 + classes), in FP32."""
        raw = [
            level(features).permute(0, 2, 3, 1).reshape(features.shape[0], -1, self.fields)
            for level, features in zip(self.levels, maps, strict=True)
        ]
        return torch.cat(raw, dim=1).float()


class AnchorDetector(Detector):
    """A subclass gives `features`, and calls `add_heads` once its own layers are made."""

    def add_heads(
        self, channels: Sequence[int], strides: Sequence[int], anchors: Anchors, hint_channels: int
    ) -> None:
        """`strides` are the network's own, and `anchors` serve if the blueprint has none."""
        plan = self.blueprint
        in_tile = [stride * plan.shrink for stride in strides]
        self.head = AnchorHead(channels, in_tile, plan.anchors or anchors, plan.classes)
        self.hint = nn.Conv2d(hint_channels, 1, 1)

    def features(self, levels: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        """The maps that the head reads, finest first, and the backbone's map at stride 8."""
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The head's raw predictions, and a logit for each backbone cell that a defect touches it.

        Only training reads the second: it teaches the backbone in few steps what a defect is.
        """
        maps, fine = self.features(self.levels(pixels))
        return self.head(maps), self.hint(fine) - 4

    def decoder(self, size_px: int) -> Decoder:
        return _AnchorDecoder(priors(self.head.strides, self.head.anchors, size_px))


class _AnchorDecoder(Decoder):
    """The score is objectness alone: doubt about a defect's class must not make it pass."""

    def __init__(self, priors: Priors) -> None:
        super().__init__()
        for name, prior in priors._asdict().items():
            self.register_buffer(name, prior)

    def forward(self, output: tuple[Tensor, Tensor]) -> Tensor:
        raw, priors = output[0], Priors(*map(self.get_buffer, Priors._fields))
        kind = raw[..., 5:].argmax(dim=-1, keepdim=True).float()
        return torch.cat((decode_boxes(raw, priors), to_score(raw[..., 4:5]), kind), dim=-1)


@lru_cache(16)
def priors(strides: tuple[int, ...], anchors: Anchors, size_px: int) -> Priors:
    """The priors for a square input."""
    centres, sizes, reaches = [], [], []
    for stride, level in zip(strides, anchors, strict=True):
        steps = (torch.arange(size_px // stride) + 0.5) * stride
        cells = torch.cartesian_prod(steps, steps).flip(1)
        centres.append(cells.repeat_interleave(len(level), dim=0))
        sizes.append(torch.tensor(level, dtype=torch.float32).repeat(len(cells), 1))
        # No cell of a long scratch can tell that it is the middle one, so several answer.
        reaches.append((sizes[-1] / 2).clamp(min=1.5 * stride))
    return Priors(torch.cat(centres), torch.cat(sizes), torch.cat(reaches))


def decode_boxes(raw: Tensor, priors: Priors) -> Tensor:
    """(..., 4) boxes as xyxy, from raw predictions and the priors that match them."""
    centre = priors.centre + raw[..., :2].tanh() * priors.reach
    half = priors.size * (3 * (raw[..., 2:4] / 3).tanh()).exp() / 2
    return torch.cat((centre - half, centre + half), dim=-1)
