"""AYOLOv5s: YOLOv5s with a transformer stage, coordinate attention and Meta-ACON."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from networks.anchor_head import AnchorDetector
from networks.attention import CoordinateAttention, TransformerEncoder
from networks.blocks import (
    Activation,
    Bottleneck,
    ConvUnit,
    CrossStage,
    MetaAcon,
    PyramidPool,
    doubled,
    joined,
    silu,
)
from networks.detector import Anchors, Blueprint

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


class Ayolov5(AnchorDetector):
    def __init__(self, design: Design, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        c2, c4, c8 = (blueprint.narrowed(channels) for channels in (32, 64, 128))
        c16, c32 = 2 * c8, 4 * c8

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
            ConvUnit(blueprint.channels, c2, 6, act(2), stride=2),
            halve(c2, c4, 4),
            c3(c4, c4, 4, 1, residual=True),
            halve(c4, c8, 8),
            c3(c8, c8, 8, 2, residual=True),
        )
        self.to_stride16 = nn.Sequential(halve(c8, c16, 16), c3(c16, c16, 16, 3, residual=True))
        self.to_stride32 = nn.Sequential(
            halve(c16, c32, 32),
            CrossStage(c32, c32, TransformerEncoder(c16), act(32))
            if design.transformer
            else c3(c32, c32, 32, 1, residual=True),
            PyramidPool(c32, act(32)),
        )
        self.lateral32 = ConvUnit(c32, c16, 1, act(32))
        self.top_down16 = c3(c32, c16, 16, 1, residual=False)
        self.lateral16 = ConvUnit(c16, c8, 1, act(16))
        self.top_down8 = fuse(c16, c8, 8)
        self.halve8 = halve(c8, c8, 16)
        self.bottom_up16 = fuse(c16, c16, 16)
        self.halve16 = halve(c16, c16, 32)
        self.bottom_up32 = fuse(c32, c32, 32)
        self.add_heads((c8, c16, c32), (8, 16, 32), ANCHORS, c8)

    def features(self, levels: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        fine = self.to_stride8(levels)
        middle = self.to_stride16(fine)
        lateral32 = self.lateral32(self.to_stride32(middle))
        lateral16 = self.lateral16(self.top_down16(joined(doubled(lateral32), middle)))
        out8 = self.top_down8(joined(doubled(lateral16), fine))
        out16 = self.bottom_up16(joined(self.halve8(out8), lateral16))
        out32 = self.bottom_up32(joined(self.halve16(out16), lateral32))
        return (out8, out16, out32), fine
