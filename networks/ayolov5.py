"""AYOLOv5s: YOLOv5s with a transformer stage, coordinate attention and Meta-ACON."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.anchor_head import AnchorHead, Anchors
from networks.attention import CoordinateAttention, TransformerEncoder
from networks.blocks import (
    Activation,
    Bottleneck,
    ConvUnit,
    CrossStage,
    MetaAcon,
    PyramidPool,
    centred,
    silu,
)

# At each scale a compact shape, and the flat and the upright box of a scratch.
ANCHORS: Anchors = (
    ((12, 12), (36, 10), (10, 36)),
    ((70, 70), (110, 14), (14, 110)),
    ((280, 280), (380, 36), (36, 380)),
)


@dataclass(frozen=True)
class Design:
    """The paper's three additions. With all of them off the network is YOLOv5s."""

    transformer: bool = True
    coordinate_attention: bool = True
    meta_acon_strides: tuple[int, ...] = (32,)
    """Meta-ACON replaces SiLU in the layers whose output has one of these strides."""


ARCHITECTURES = {
    "ayolov5s": Design(),
    "ayolov5s-acon16": Design(meta_acon_strides=(16, 32)),
    "ayolov5s-acon-all": Design(meta_acon_strides=(2, 4, 8, 16, 32)),
    "ayolov5s-no-acon": Design(meta_acon_strides=()),
    "ayolov5s-no-transformer": Design(transformer=False),
    "ayolov5s-no-attention": Design(coordinate_attention=False),
    "yolov5s": Design(transformer=False, coordinate_attention=False, meta_acon_strides=()),
}


class Ayolov5(nn.Module):
    """Takes uint8 (batch, channels, size, size), with a size that is a multiple of 32."""

    def __init__(self, design: Design, channels: int, classes: int) -> None:
        super().__init__()

        def act(stride: int) -> Activation:
            return MetaAcon if stride in design.meta_acon_strides else silu

        def c3(inputs: int, outputs: int, stride: int, depth: int, residual: bool) -> nn.Module:
            body = (Bottleneck(outputs // 2, act(stride), residual) for _ in range(depth))
            return CrossStage(inputs, outputs, nn.Sequential(*body), act(stride))

        def halve(inputs: int, outputs: int, stride: int) -> nn.Module:
            return ConvUnit(inputs, outputs, 3, act(stride), stride=2)

        def fuse(inputs: int, outputs: int, stride: int) -> nn.Module:
            gate = CoordinateAttention(outputs) if design.coordinate_attention else nn.Identity()
            return nn.Sequential(c3(inputs, outputs, stride, 1, residual=False), gate)

        self.to_stride8 = nn.Sequential(
            ConvUnit(channels, 32, 6, act(2), stride=2),
            halve(32, 64, 4),
            c3(64, 64, 4, 1, residual=True),
            halve(64, 128, 8),
            c3(128, 128, 8, 2, residual=True),
        )
        self.to_stride16 = nn.Sequential(halve(128, 256, 16), c3(256, 256, 16, 3, residual=True))
        self.to_stride32 = nn.Sequential(
            halve(256, 512, 32),
            CrossStage(512, 512, TransformerEncoder(256), act(32))
            if design.transformer
            else c3(512, 512, 32, 1, residual=True),
            PyramidPool(512, act(32)),
        )
        self.lateral32 = ConvUnit(512, 256, 1, act(32))
        self.top_down16 = c3(512, 256, 16, 1, residual=False)
        self.lateral16 = ConvUnit(256, 128, 1, act(16))
        self.top_down8 = fuse(256, 128, 8)
        self.halve8 = halve(128, 128, 16)
        self.bottom_up16 = fuse(256, 256, 16)
        self.halve16 = halve(256, 256, 32)
        self.bottom_up32 = fuse(512, 512, 32)
        self.head = AnchorHead((128, 256, 512), (8, 16, 32), ANCHORS, classes)
        self.hint = nn.Conv2d(128, 1, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The head's raw predictions, and a logit for each 8 px cell that a defect touches it.

        Only training reads the second: it teaches the backbone in few steps what a defect is.
        """
        fine = self.to_stride8(centred(pixels))
        middle = self.to_stride16(fine)
        lateral32 = self.lateral32(self.to_stride32(middle))
        lateral16 = self.lateral16(self.top_down16(_join(_doubled(lateral32), middle)))
        out8 = self.top_down8(_join(_doubled(lateral16), fine))
        out16 = self.bottom_up16(_join(self.halve8(out8), lateral16))
        out32 = self.bottom_up32(_join(self.halve16(out16), lateral32))
        return self.head((out8, out16, out32)), self.hint(fine) - 4


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


def _join(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat((a, b), dim=1)
