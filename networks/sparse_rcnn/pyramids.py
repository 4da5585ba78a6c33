"""Two ways to fuse a backbone's maps. Lists of maps are finest first, each half the last's size."""

from collections.abc import Sequence

from torch import Tensor, nn

from networks.blocks import ConvUnit, doubled, relu


class FeaturePyramid(nn.Module):
    """FPN (Lin et al., 2017), as in plain Sparse R-CNN."""

    def __init__(self, inputs: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.enter = nn.ModuleList(ConvUnit(count, outputs, 1, nn.Identity) for count in inputs)
        self.leave = nn.ModuleList(ConvUnit(outputs, outputs, 3, nn.Identity) for _ in inputs)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        fused = _each(self.enter, maps)
        for level in reversed(range(len(fused) - 1)):
            fused[level] = fused[level] + doubled(fused[level + 1])
        return _each(self.leave, fused)


class PyramidGrid(nn.Module):
    """Feature pyramid grids (Chen et al., 2020): pathways side by side, joined in four ways."""

    def __init__(self, inputs: Sequence[int], inner: int, outputs: int, pathways: int) -> None:
        super().__init__()
        self.enter = nn.ModuleList(ConvUnit(count, inner, 1, relu) for count in inputs)
        self.pathways = nn.ModuleList(
            Pathway(inner, len(inputs), skips=index > 0) for index in range(pathways)
        )
        self.leave = nn.ModuleList(ConvUnit(inner, outputs, 3, nn.Identity) for _ in inputs)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        first = last = _each(self.enter, maps)
        for pathway in self.pathways:
            last = pathway(last, first)
        return _each(self.leave, last)


class Pathway(nn.Module):
    """Built from the finest level up. Each level is the sum of all that leads to it."""

    def __init__(self, channels: int, levels: int, skips: bool) -> None:
        super().__init__()

        def links(count: int, kernel: int, stride: int = 1) -> nn.ModuleList:
            return nn.ModuleList(
                nn.Conv2d(channels, channels, kernel, stride, kernel // 2, bias=False)
                for _ in range(count)
            )

        self.same_up = links(levels - 1, 3, stride=2)
        self.across_same = links(levels, 1)
        self.across_up = links(levels - 1, 3, stride=2)
        self.across_down = links(levels - 1, 3)
        self.across_skip = links(levels if skips else 0, 1)
        self.finish = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(channels, 1e-3, 0.03), relu(channels))
            for _ in range(levels)
        )

    def forward(self, before: Sequence[Tensor], first: Sequence[Tensor]) -> list[Tensor]:
        maps: list[Tensor] = []
        for level, total in enumerate(_each(self.across_same, before)):
            if level > 0:
                total = total + self.same_up[level - 1](maps[-1])
                total = total + self.across_up[level - 1](before[level - 1])
            if level < len(self.across_down):
                total = total + self.across_down[level](doubled(before[level + 1]))
            if self.across_skip:
                total = total + self.across_skip[level](first[level])
            maps.append(self.finish[level](total))
        return maps


def _each(layers: nn.ModuleList, maps: Sequence[Tensor]) -> list[Tensor]:
    return [layer(x) for layer, x in zip(layers, maps, strict=True)]
