"""The first dynamic head: attention over space and scale in a pyramid (Dai et al., 2021)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from networks.blocks import ConvUnit, joined, relu
from networks.sparse_rcnn.sampling import TAPS, deformed


class DynamicBlocks(nn.Module):
    """Works on all levels at the size of the second. Each level then gains what changed in it."""

    def __init__(self, channels: int, levels: int, count: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(DynamicBlock(channels, levels) for _ in range(count)))

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        stack = joined(*(_resized(x, maps[1]) for x in maps))
        changes = (self.blocks(stack) - stack).split(maps[0].shape[1], dim=1)
        return [x + _resized(change, x) for x, change in zip(maps, changes, strict=True)]


class DynamicBlock(nn.Module):
    """For (batch, levels x channels, side, side). It starts near the identity."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.channels, self.levels = channels, levels
        self.across_levels = ConvUnit(levels * channels, channels, 1, relu)
        self.where = nn.Conv2d(channels, 3 * TAPS, 3, padding=1)
        self.across_space = ConvUnit(TAPS * channels, channels, 1, nn.Identity)
        self.scale = nn.Linear(channels, 1)
        for weight in (*self.where.parameters(), self.scale.weight):
            nn.init.zeros_(weight)
        nn.init.constant_(self.across_space.get_parameter("1.weight"), 0.1)
        nn.init.constant_(self.scale.get_parameter("bias"), 0.8)

    def forward(self, stack: Tensor) -> Tensor:
        merged = self.across_levels(stack)
        offsets, weights = self.where(merged).split((2 * TAPS, TAPS), dim=1)
        gathered = self.across_space(deformed(merged, offsets, weights.sigmoid()))
        stack = stack + joined(*[gathered] * self.levels)
        means = stack.mean((2, 3)).reshape(-1, self.levels, self.channels)
        gates = ((self.scale(means) + 1) / 2).clamp(0, 1).expand(-1, -1, self.channels)
        y: Tensor = stack * gates.reshape(-1, self.levels * self.channels, 1, 1)
        return y


def _resized(x: Tensor, like: Tensor) -> Tensor:
    side, wanted = x.shape[3], like.shape[3]
    if side > wanted:
        return functional.avg_pool2d(x, side // wanted)
    return x if side == wanted else functional.interpolate(x, scale_factor=wanted / side).type_as(x)
