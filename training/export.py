"""Writes networks as ONNX graphs."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from networks.graphs import HALF_SUFFIX, WEIGHT_PREFIX, ScoredBoxes, Scores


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


def _strip_notes(model: onnx.ModelProto) -> None:
    """The exporter notes stack traces, with the training machine's paths, on everything."""
    graph = model.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        del item.metadata_props[:]
    del graph.value_info[:]


def _store_in_half(graph: onnx.GraphProto) -> None:
    """Vectors stay in FP32: they are small, and a variance can leave FP16's range."""
    for tensor in graph.initializer:
        if tensor.name.startswith(WEIGHT_PREFIX) and len(tensor.dims) > 1:
            name, half = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, name + HALF_SUFFIX))
            graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            )
