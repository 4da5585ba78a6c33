"""Networks as a model folder holds them: they take uint8 tiles and decode their own output."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from networks.anchor_head import Priors, decode
from networks.ayolov5 import Ayolov5
from networks.blocks import to_score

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

    def __init__(self, network: Ayolov5, tile_px: int) -> None:
        super().__init__()
        self.network = network
        for name, prior in network.head.priors(tile_px)._asdict().items():
            self.register_buffer(name, prior)

    def forward(self, tiles: Tensor) -> Tensor:
        priors = Priors(*(self.get_buffer(name) for name in Priors._fields))
        return decode(self.network(_planar(tiles))[0], priors)


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill a network from the graph that was exported from one of the same design."""
    state = {
        tensor.name.removeprefix(WEIGHT_PREFIX).removesuffix(HALF_SUFFIX): torch.from_numpy(
            numpy_helper.to_array(tensor).copy()
        )
        for tensor in onnx.load(path).graph.initializer
        if tensor.name.startswith(WEIGHT_PREFIX)
    }
    # Only what serves training alone is absent from a graph.
    missing = network.load_state_dict(state, strict=False).missing_keys
    if missing := [key for key in missing if not key.startswith("hint.")]:
        raise ValueError(f"{path} has no weights for {missing[0]}")


def _planar(tiles: Tensor) -> Tensor:
    # TensorRT accepts uint8 only if a cast is the first thing done with it.
    return tiles.float().permute(0, 3, 1, 2)
