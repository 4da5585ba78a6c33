"""Networks as a model folder holds them: they take uint8 tiles and decode their own output."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from networks.blocks import to_score
from networks.detector import Detector

WEIGHT_PREFIX = "network."
HALF_SUFFIX = ".fp16"


class Scores(nn.Module):
    """uint8 (batch, size, size, channels) to a map of scores (batch, rows, columns)."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tiles: Tensor) -> Tensor:
        return to_score(self.network(_planar(tiles)).squeeze(1))


class ScoredBoxes(nn.Module):
    """uint8 (batch, size, size, channels) to (batch, predictions, 6): xyxy, score and class."""

    def __init__(self, network: Detector, tile_px: int) -> None:
        super().__init__()
        self.network, self.decoder = network, network.decoder(tile_px)

    def forward(self, tiles: Tensor) -> Tensor:
        boxes: Tensor = self.decoder(self.network(_planar(tiles)))
        return boxes


def read_weights(path: Path) -> dict[str, Tensor]:
    """The state of the network that a graph was exported from."""
    return {
        tensor.name.removeprefix(WEIGHT_PREFIX).removesuffix(HALF_SUFFIX): torch.from_numpy(
            numpy_helper.to_array(tensor).copy()
        )
        for tensor in onnx.load(path).graph.initializer
        if tensor.name.startswith(WEIGHT_PREFIX)
    }


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill a network from the graph that was exported from one of the same design."""
    # Only what serves training alone is absent from a graph.
    missing = network.load_state_dict(read_weights(path), strict=False).missing_keys
    if missing := [key for key in missing if not key.startswith("hint.")]:
        raise ValueError(f"{path} has no weights for {missing[0]}")


def _planar(tiles: Tensor) -> Tensor:
    # TensorRT accepts uint8 only if a cast is the first thing done with it.
    return tiles.float().permute(0, 3, 1, 2)
