"""Losses for how two boxes overlap. Boxes are (..., 4) as xyxy, and broadcast together."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor

_ALPHA = 3
_TINY = 1e-9


class Overlap(NamedTuple):
    boxes: Tensor
    truth: Tensor
    shared: Tensor
    union: Tensor
    around: Tensor
    """Width and height of the box that holds both."""

    @classmethod
    def of(cls, boxes: Tensor, truth: Tensor) -> Self:
        low, high = torch.minimum(boxes, truth), torch.maximum(boxes, truth)
        shared = _area((low[..., 2:] - high[..., :2]).clamp(min=0))
        union = area(boxes) + area(truth) - shared + _TINY
        return cls(boxes, truth, shared, union, high[..., 2:] - low[..., :2])

    @property
    def iou(self) -> Tensor:
        return self.shared / self.union

    def giou_loss(self) -> Tensor:
        return 2 - self.iou - self.union / (_area(self.around) + _TINY)

    def alpha_ciou_loss(self) -> Tensor:
        """CIoU with each term raised to a power (He et al., 2021): it favours the close fits."""
        iou, gap = self.iou, self.boxes - self.truth
        centres = ((gap[..., :2] + gap[..., 2:]) / 2).square().sum(dim=-1)
        apart = centres / (self.around.square().sum(dim=-1) + _TINY)
        shape = (2 / math.pi * (_slant(self.boxes) - _slant(self.truth))).square()
        balance = (shape / (1 - iou + shape + 1e-6)).detach()
        return 1 - iou**_ALPHA + apart**_ALPHA + (balance * shape) ** _ALPHA


def area(boxes: Tensor) -> Tensor:
    return _area(boxes[..., 2:] - boxes[..., :2])


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]  # The gradient of `prod` waits for the device.


def _slant(boxes: Tensor) -> Tensor:
    return torch.atan2(*(boxes[..., 2:] - boxes[..., :2]).unbind(dim=-1))
