"""Sparse R-CNN (Sun et al., 2021) with the paper's five additions."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from networks.blocks import to_score
from networks.detector import Blueprint, Decoder, Detector
from networks.sparse_rcnn.backbone import ResNet
from networks.sparse_rcnn.dynamic_blocks import DynamicBlocks
from networks.sparse_rcnn.instance_head import InstanceHead, perceptron
from networks.sparse_rcnn.pyramids import FeaturePyramid, PyramidGrid
from networks.sparse_rcnn.sampling import pooled

_PROPOSAL_GRIDS = (7, 5, 4, 3, 1)
"""The 100 proposals start as the cells of grids with these sides."""


@dataclass(frozen=True)
class Design:
    """With the five additions off, the network is plain Sparse R-CNN."""

    resnet: int = 50
    grid_pathways: int = 3
    """With none, the neck is a plain feature pyramid."""
    dynamic_blocks: int = 6
    mixed_heads: bool = True
    max_pool_branch: bool = True
    alpha_ciou: bool = True
    """If not, the overlap loss is GIoU."""
    stages: int = 6


class Stages(NamedTuple):
    """All in FP32. Only training reads any stage but the last."""

    boxes: tuple[Tensor, ...]
    """For each stage (batch, proposals, 4): centre and size, as shares of the tile."""
    logits: tuple[Tensor, ...]
    """For each stage (batch, proposals, 1 + classes): that it is a defect, and of which class."""
    hint: Tensor
    """The same logits for each cell of the neck's map at stride 8."""


class SparseRcnn(Detector):
    def __init__(self, design: Design, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.design = design
        channels, fields = blueprint.narrowed(256), 1 + blueprint.classes
        self.backbone = ResNet(design.resnet, blueprint.channels)
        inputs = self.backbone.channels
        self.neck = nn.Sequential(
            PyramidGrid(inputs, blueprint.narrowed(128), channels, design.grid_pathways)
            if design.grid_pathways
            else FeaturePyramid(inputs, channels)
        )
        if design.dynamic_blocks:
            self.neck.append(DynamicBlocks(channels, len(inputs), design.dynamic_blocks))

        cells = [
            ((column + 0.5) / side, (row + 0.5) / side, *[min(1.3 / side, 1)] * 2)
            for side in _PROPOSAL_GRIDS
            for row in range(side)
            for column in range(side)
        ]
        # As a vector, they are neither decayed nor stored in FP16.
        self.proposal_boxes = nn.Parameter(torch.tensor(cells).flatten())
        self.proposal_features = nn.Parameter(0.1 * torch.randn(len(cells), channels))
        self.stages = nn.ModuleList(
            InstanceHead(channels, design.mixed_heads, design.max_pool_branch)
            for _ in range(design.stages)
        )
        self.judge = _judge(channels, fields)
        self.hint = _Hints(channels, fields, design.stages - 1)

    def forward(self, pixels: Tensor) -> Stages:
        maps = self.neck(self.backbone(self.levels(pixels)))
        exact = [x.float() for x in maps]
        features = self.proposal_features.expand(pixels.shape[0], -1, -1)
        boxes = self.proposal_boxes.float().reshape(-1, 4).expand(pixels.shape[0], -1, -1)
        all_boxes, all_logits = [], []
        for stage, judge in zip(self.stages, (*self.hint.judges, self.judge), strict=True):
            boxes = _bounded(boxes, 1 / pixels.shape[3])
            regions = pooled(exact, boxes.detach()).to(
                maps[0].dtype, memory_format=torch.contiguous_format
            )
            features, boxes = stage(features, regions, boxes)
            all_boxes.append(boxes)
            all_logits.append(judge(features).float())
            boxes = boxes.detach()
        return Stages(tuple(all_boxes), tuple(all_logits), self.hint.cells(maps[1]).float())

    def decoder(self, size_px: int) -> Decoder:
        return _LastStage(size_px)

    def load_outside_weights(self) -> str | None:
        return self.backbone.load_imagenet()


class _Hints(nn.Module):
    """The layers that only training needs. An exported graph leaves them out."""

    def __init__(self, channels: int, fields: int, stages: int) -> None:
        super().__init__()
        self.judges = nn.ModuleList(_judge(channels, fields) for _ in range(stages))
        self.cells = nn.Conv2d(channels, fields, 1)


class _LastStage(Decoder):
    def __init__(self, size_px: int) -> None:
        super().__init__()
        self.size_px = size_px

    def forward(self, output: Stages) -> Tensor:
        boxes, logits = corners(output.boxes[-1]) * self.size_px, output.logits[-1]
        kind = logits[..., 1:].argmax(dim=2, keepdim=True).float()
        return torch.cat((boxes, to_score(logits[..., :1]), kind), dim=2)


def corners(boxes: Tensor) -> Tensor:
    """From centre and size to xyxy."""
    centre, size = boxes[..., :2], boxes[..., 2:]
    return torch.cat((centre - size / 2, centre + size / 2), dim=-1)


def _bounded(boxes: Tensor, pixel: float) -> Tensor:
    centre, size = boxes[..., :2], boxes[..., 2:]
    return torch.cat((centre.clamp(0, 1), size.clamp(4 * pixel, 1.2)), dim=2)


def _judge(channels: int, fields: int) -> nn.Module:
    """It starts from "nothing here"."""
    layers = perceptron(channels, 1, fields)
    with torch.no_grad():
        layers[-1].get_parameter("bias")[0] = -3
    return layers
