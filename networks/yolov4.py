"""YOLOv4, its three pruned forms, and the form with a fourth head at stride 4."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from networks.anchor_head import AnchorDetector
from networks.blocks import ConvUnit, doubled, joined, leaky, mish
from networks.detector import Anchors, Blueprint


@dataclass(frozen=True)
class Design:
    """The defaults are YOLOv4 (Bochkovskiy et al., 2020)."""

    depths: tuple[int, ...] = (1, 2, 8, 8, 4)
    """The residual blocks of each stage of the backbone, from stride 2 on."""
    head_strides: tuple[int, ...] = (8, 16, 32)
    pyramid_pool: bool = True
    bottom_up: bool = True
    """PAN's path from the finest level back to the coarser ones."""
    anchors: Anchors = (
        ((12, 16), (19, 36), (40, 28)),
        ((36, 75), (76, 55), (72, 146)),
        ((142, 110), (192, 243), (459, 401)),
    )


_COMPONENT_ANCHORS = (((1, 16), (16, 6), (13, 12)), ((30, 17), (58, 12), (59, 33)))
PRUNED_1 = Design(head_strides=(8, 16), anchors=_COMPONENT_ANCHORS)
PRUNED_2 = Design((1, 1, 4, 4, 2), (8, 16), False, False, _COMPONENT_ANCHORS)
PRUNED_3 = Design((1, 1, 4, 4), (8, 16), False, False, _COMPONENT_ANCHORS)
FOUR_SCALES = Design(
    head_strides=(4, 8, 16, 32),
    anchors=(
        ((16, 23), (20, 32), (22, 49)),
        ((30, 42), (49, 49), (34, 97)),
        ((59, 157), (129, 85), (49, 401)),
        ((378, 92), (119, 301), (272, 388)),
    ),
)


class Yolov4(AnchorDetector):
    def __init__(self, design: Design, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        strides = [2 << index for index in range(len(design.depths))]
        wide = {stride: blueprint.narrowed(32 * stride) for stride in (1, *strides)}
        neck = {stride: wide[stride // 2] for stride in strides}
        fused = [stride for stride in strides if stride >= design.head_strides[0]]

        self.stem = ConvUnit(blueprint.channels, wide[1], 3, mish)
        self.stages = nn.ModuleList(
            _Stage(wide[stride // 2], wide[stride], depth, first=stride == 2)
            for stride, depth in zip(strides, design.depths, strict=True)
        )
        top = neck[strides[-1]]
        self.top = (
            nn.Sequential(
                _alternating(wide[strides[-1]], top, 3),
                SpatialPool(),
                _alternating(4 * top, top, 3),
            )
            if design.pyramid_pool
            else _alternating(wide[strides[-1]], top, 5)
        )
        self.top_down = nn.ModuleList(
            _TopDown(neck[2 * stride], wide[stride], neck[stride]) for stride in fused[-2::-1]
        )
        rising = design.head_strides[1:] if design.bottom_up else ()
        self.bottom_up = nn.ModuleList(BottomUp(neck[s // 2], neck[s]) for s in rising)
        self.before_heads = nn.ModuleList(
            ConvUnit(neck[stride], wide[stride], 3, leaky) for stride in design.head_strides
        )
        channels = [wide[stride] for stride in design.head_strides]
        self.add_heads(channels, design.head_strides, design.anchors, wide[8])

    def features(self, levels: Tensor) -> tuple[Sequence[Tensor], Tensor]:
        backbone = [self.stem(levels)]
        for stage in self.stages:
            backbone.append(stage(backbone[-1]))
        maps = [self.top(backbone[-1])]
        for step, beside in zip(self.top_down, backbone[-2::-1], strict=False):
            maps.insert(0, step(maps[0], beside))
        for index, step in enumerate(self.bottom_up, start=1):
            maps[index] = step(maps[index - 1], maps[index])
        return [unit(x) for unit, x in zip(self.before_heads, maps, strict=False)], backbone[3]


class Residual(nn.Module):
    """It starts as the identity, so 23 of them in a row learn as fast as a shallow network."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.mix = ConvUnit(channels, hidden, 1, mish)
        self.spread = ConvUnit(hidden, channels, 3, mish)
        nn.init.zeros_(self.spread.get_parameter("1.weight"))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.spread(self.mix(x))
        return y


class _Stage(nn.Module):
    """Of CSPDarknet53. Each branch has half of the channels, but in the first stage all."""

    def __init__(self, inputs: int, outputs: int, depth: int, first: bool) -> None:
        super().__init__()
        branch = outputs if first else outputs // 2
        self.halve = ConvUnit(inputs, outputs, 3, mish, stride=2)
        self.body = nn.Sequential(
            ConvUnit(outputs, branch, 1, mish),
            *(Residual(branch, outputs // 2) for _ in range(depth)),
            ConvUnit(branch, branch, 1, mish),
        )
        self.bypass = ConvUnit(outputs, branch, 1, mish)
        self.leave = ConvUnit(2 * branch, outputs, 1, mish)

    def forward(self, x: Tensor) -> Tensor:
        x = self.halve(x)
        y: Tensor = self.leave(joined(self.body(x), self.bypass(x)))
        return y


class SpatialPool(nn.Module):
    """SPP: a map beside its greatest values in windows of 5, 9 and 13 cells."""

    def forward(self, x: Tensor) -> Tensor:
        return joined(x, *(functional.max_pool2d(x, size, 1, size // 2) for size in (5, 9, 13)))


class _TopDown(nn.Module):
    def __init__(self, coarser: int, beside: int, outputs: int) -> None:
        super().__init__()
        self.coarser = ConvUnit(coarser, outputs, 1, leaky)
        self.beside = ConvUnit(beside, outputs, 1, leaky)
        self.fuse = _alternating(2 * outputs, outputs, 5)

    def forward(self, coarser: Tensor, beside: Tensor) -> Tensor:
        y: Tensor = self.fuse(joined(doubled(self.coarser(coarser)), self.beside(beside)))
        return y


class BottomUp(nn.Module):
    def __init__(self, finer: int, outputs: int) -> None:
        super().__init__()
        self.halve = ConvUnit(finer, outputs, 3, leaky, stride=2)
        self.fuse = _alternating(2 * outputs, outputs, 5)

    def forward(self, finer: Tensor, beside: Tensor) -> Tensor:
        y: Tensor = self.fuse(joined(self.halve(finer), beside))
        return y


def _alternating(inputs: int, outputs: int, count: int) -> nn.Module:
    """An odd count of convolutions: 1 x 1 to `outputs`, 3 x 3 to twice that, and so on."""
    units = [ConvUnit(inputs, outputs, 1, leaky)]
    for _ in range(count // 2):
        units += ConvUnit(outputs, 2 * outputs, 3, leaky), ConvUnit(2 * outputs, outputs, 1, leaky)
    return nn.Sequential(*units)
