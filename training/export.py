"""Networks as ONNX graphs that take uint8 tiles and decode their own output, and back again."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from networks.anchor_head import Priors, decode
from networks.ayolov5 import Ayolov5
from networks.blocks import to_score

_PREFIX = "network."
_HALF_SUFFIX = ".fp16"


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


def export_graph(graph: Scores | ScoredBoxes, size_px: int, channels: int, path: Path) -> None:
    """Write a graph with a free batch size. Its weights are rounded to FP16."""
    example = torch.zeros((2, size_px, size_px, channels), dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # Left unoptimised, the weights keep their names and their batch norms for further training.
        program = torch.onnx.export(
            graph.eval(),
            (example,),
            input_names=["tiles"],
            output_names=["output"],
            dynamic_shapes=({0: "batch"},),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    _strip_notes(model)
    _store_in_half(model.graph)
    onnx.save(model, path)


def load_weights(network: nn.Module, path: Path) -> None:
    """Fill a network from the graph that was exported from one of the same design."""
    state = {
        tensor.name.removeprefix(_PREFIX).removesuffix(_HALF_SUFFIX): torch.from_numpy(
            numpy_helper.to_array(tensor).copy()
        )
        for tensor in onnx.load(path).graph.initializer
        if tensor.name.startswith(_PREFIX)
    }
    # Only what serves training alone is absent from a graph.
    missing = network.load_state_dict(state, strict=False).missing_keys
    if missing := [key for key in missing if not key.startswith("hint.")]:
        raise ValueError(f"{path} has no weights for {missing[0]}")


def _planar(tiles: Tensor) -> Tensor:
    # TensorRT accepts uint8 only if a cast is the first thing done with it.
    return tiles.float().permute(0, 3, 1, 2)


def _strip_notes(model: onnx.ModelProto) -> None:
    """The exporter notes stack traces, with the training machine's paths, on everything."""
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del item.metadata_props[:]
    del graph.value_info[:]


def _store_in_half(graph: onnx.GraphProto) -> None:
    """Vectors stay in FP32: they are small, and a variance can leave FP16's range."""
    for tensor in graph.initializer:
        if tensor.name.startswith(_PREFIX) and len(tensor.dims) > 1:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, name + _HALF_SUFFIX))
            graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            )
