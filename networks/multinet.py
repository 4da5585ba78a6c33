"""MultiNet: segmentation by three shallow paths side by side."""

from torch import Tensor, nn
from torch.nn import functional

from networks.blocks import ConvUnit, joined, leaky
from networks.detector import Blueprint, Decoder, Detector, shrunk
from networks.mask_boxes import MaskBoxes

_STRIDE = 8


class MultiNet(Detector):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.segmenter, self.cell_px = Segmenter(blueprint), _STRIDE * blueprint.shrink
        self.kinds = nn.Conv2d(self.segmenter.channels, blueprint.classes, 1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell: the mask's logit (batch, 1, rows, columns), and the class logits."""
        features = self.segmenter.features(self.levels(pixels))
        return self.segmenter.cell_logits(features), self.kinds(features).float()

    def decoder(self, size_px: int) -> Decoder:
        return MaskBoxes(size_px, self.cell_px)

    def outliner(self) -> nn.Module:
        return self.segmenter


class Segmenter(nn.Module):
    """The paper's network: uint8 (batch, channels, height, width) to one logit a pixel."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        c8, c16, c32 = map(blueprint.narrowed, (8, 16, 32))
        self.shrink, self.channels = blueprint.shrink, 3 * c16

        def convolve(inputs: int, outputs: int) -> nn.Module:
            return ConvUnit(inputs, outputs, 3, leaky)

        def halve(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(convolve(inputs, outputs), nn.MaxPool2d(2))

        self.contour = nn.Sequential(
            nn.AvgPool2d(2),
            halve(blueprint.channels, c16),
            halve(c16, c32),
            LightCnn(c32),
            convolve(c32, c32),
            LightCnn(c32),
            convolve(c32, c16),
        )
        self.detail = nn.Sequential(
            halve(blueprint.channels, c8),
            halve(c8, c16),
            LightCnn(c16),
            halve(c16, c32),
            LightCnn(c32),
            convolve(c32, c16),
        )
        self.fine_detail = nn.Sequential(
            halve(blueprint.channels, c8),
            LightCnn(c8),
            halve(c8, c16),
            LightCnn(c16),
            halve(c16, c16),
        )
        self.draw = nn.Conv2d(self.channels, 1, 1)

    def features(self, levels: Tensor) -> Tensor:
        return joined(self.contour(levels), self.detail(levels), self.fine_detail(levels))

    def cell_logits(self, features: Tensor) -> Tensor:
        # Doubled, a step of the weights goes further toward the sure logits that an edge needs.
        logits: Tensor = 2 * self.draw(features).float() - 4
        return logits

    def forward(self, pixels: Tensor) -> Tensor:
        cells = self.cell_logits(self.features(shrunk(pixels, self.shrink)))
        return to_pixels(cells, _STRIDE * self.shrink)


class LightCnn(nn.Module):
    """Convolutions of 1, 3 and 5 cells added to the identity, then batch norm and leaky ReLU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.fields = nn.ModuleList(
            nn.Conv2d(channels, channels, size, padding=size // 2, bias=False) for size in (1, 3, 5)
        )
        self.finish = nn.Sequential(nn.BatchNorm2d(channels, 1e-3, 0.03), leaky(channels))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.finish(sum((field(x) for field in self.fields), x))
        return y


def to_pixels(cells: Tensor, cell_px: int) -> Tensor:
    """The paper upsamples before its 1 x 1 convolution. Both are linear, so after is the same."""
    return functional.interpolate(cells, scale_factor=float(cell_px), mode="bilinear")
