"""What every detector is built from, and what the trainer and the export ask of it."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from networks.blocks import centred

Anchors = tuple[tuple[tuple[float, float], ...], ...]
"""Width and height in tile pixels of each anchor of each level, finest level first."""


@dataclass(frozen=True)
class Blueprint:
    """All that it takes, beside an architecture's name, to build the same network again."""

    channels: int
    classes: int
    width: float = 1.0
    """Of the published network's channels."""
    shrink: int = 1
    """The network sees a tile at this fraction of its size. Boxes stay in the tile's pixels."""
    anchors: Anchors | None = None
    """None gives the architecture's own."""

    def narrowed(self, channels: int) -> int:
        return max(8, round(channels * self.width / 8) * 8)


class Detector(nn.Module):
    """Takes uint8 (batch, channels, size, size), with a size that is a multiple of 32 x shrink.

    What `forward` gives is for its objective and its decoder alone.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint

    def levels(self, pixels: Tensor) -> Tensor:
        """The input as the first layer takes it: centred and shrunk."""
        return shrunk(pixels, self.blueprint.shrink)

    def decoder(self, size_px: int) -> "Decoder":
        raise NotImplementedError

    def outliner(self) -> nn.Module | None:
        """The part that gives a logit for each pixel, if it has one. It replaces the outliner."""
        return None

    def load_outside_weights(self) -> str | None:
        """Start from weights that others trained, which may be downloaded. Gives their name."""
        return None


class Decoder(nn.Module):
    def forward(self, output: Any) -> Tensor:
        """FP32 (batch, predictions, 6): xyxy in the tile, a score in (0, 1] and a class index."""
        raise NotImplementedError


def shrunk(pixels: Tensor, shrink: int) -> Tensor:
    """Centred levels, at one over `shrink` of the size."""
    return centred(pixels) if shrink == 1 else functional.avg_pool2d(centred(pixels), shrink)
