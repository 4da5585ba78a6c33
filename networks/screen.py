"""The screen: a very small network that says which tiles the detector need not see."""

from torch import Tensor, nn

from networks.blocks import ConvUnit, centred, relu

CELL_PX = 8


class Screen(nn.Module):
    """From uint8 (batch, channels, height, width) to one logit for each 8 px cell."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            ConvUnit(channels, 16, 8, relu, stride=4),
            ConvUnit(16, 32, 3, relu, stride=2),
            ConvUnit(32, 16, 1, relu),
            ConvUnit(16, 16, 3, relu),
            ConvUnit(16, 16, 3, relu),
            nn.Conv2d(16, 1, 1),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.layers(centred(pixels)) - 4
        return logits
