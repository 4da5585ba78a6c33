"""The outliner: a small network that says which pixels a defect covers."""

from torch import Tensor, nn

from networks.blocks import ConvUnit, centred, doubled, relu


class Outliner(nn.Module):
    """From uint8 (batch, channels, height, width) to one logit a pixel. Sizes are multiples of 8.

    It pools over nothing, so a pixel's answer depends only on the pixels around it.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.near = nn.Sequential(
            ConvUnit(channels, 16, 6, relu, stride=2),
            ConvUnit(16, 32, 3, relu, stride=2),
            ConvUnit(32, 32, 3, relu),
        )
        self.far = nn.Sequential(
            ConvUnit(32, 48, 3, relu, stride=2),
            ConvUnit(48, 48, 3, relu),
            ConvUnit(48, 32, 3, relu),
        )
        self.draw = nn.Sequential(
            ConvUnit(32, 32, 3, relu), nn.Conv2d(32, 16, 1), nn.PixelShuffle(4)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        near = self.near(centred(pixels))
        logits: Tensor = self.draw(near + doubled(self.far(near))) - 4
        return logits
