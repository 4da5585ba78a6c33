"""The screen: a very small network that says which tiles the detector need not see."""

from torch import Tensor, nn
from torch.nn import functional

from networks.blocks import ConvUnit, centred, relu

CELL_PX = 16


class Screen(nn.Module):
    """From uint8 (batch, channels, height, width) to one logit for each 16 px cell."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _ContrastFilters(channels, 16, kernel_size=8, stride=4, bias=False),
            nn.BatchNorm2d(16, eps=1e-4, momentum=0.03),
            nn.ReLU(inplace=True),
            ConvUnit(16, 32, 3, relu, stride=2),
            ConvUnit(32, 32, 3, relu, stride=2),
            ConvUnit(32, 32, 3, relu),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.layers(centred(pixels)) - 4
        return logits


class _ContrastFilters(nn.Conv2d):
    """Filters that sum to zero and see no padding, so neither the lamp nor a tile's edge shows."""

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight - self.weight.mean((2, 3), keepdim=True)
        return functional.conv2d(x, weight, stride=self.stride)
