"""Runs a graph's convolutions in 8-bit integers, from the ranges of their inputs.

The model folder keeps its weights once, in FP16; they are quantised each time that it is loaded.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.backends.runtime import openvino, ops
from inspection.rows import Pixels

Ranges = dict[str, tuple[float, float]]
"""The least and the greatest input of each convolution, by the name of its weights."""

# With 8-bit weights, a CPU that lacks VNNI saturates its 16-bit sums. With 7, all CPUs agree.
_LARGEST_WEIGHT = 63
_LEAST_CHANNELS = 16


def measure_ranges(graph: Any, windows: Iterable[Pixels]) -> Ranges:
    """For the convolutions that gain from integers: wide ones, over a whole map."""
    wide = {
        name: node.input_value(0)
        for name, node in _convolutions(graph).items()
        if min(node.get_input_shape(1)[0], node.get_input_shape(1)[1]) >= _LEAST_CHANNELS
        and node.get_input_shape(0)[3] > 1
        and node.get_output_shape(0)[1] % 8 == 0
    }
    every_axis = [0, 1, 2, 3]
    ends = [end(x, every_axis) for x in wide.values() for end in (ops.reduce_min, ops.reduce_max)]
    probe = openvino.Core().compile_model(openvino.Model(ends, graph.get_parameters()), "CPU")
    seen = np.array([probe(window[None]).to_tuple() for window in windows], np.float64)
    least, greatest = seen[:, ::2].min(axis=0).round(3), seen[:, 1::2].max(axis=0).round(3)
    return dict(zip(wide, zip(least.tolist(), greatest.tolist(), strict=True), strict=True))


def quantise(graph: Any, ranges: Ranges) -> None:
    """Change the graph in place."""
    convolutions, rounded = _convolutions(graph), {}
    for name, (least, greatest) in ranges.items():
        node = convolutions[name]
        source = node.input_value(0)
        if source not in rounded:
            # Zero must be one of the 256 levels, or padding would not be zero.
            step = max(greatest - min(least, 0), 1e-3) / 254
            low = np.floor(min(least, 0) / step) * step
            rounded[source] = to_levels(source, low, step).output(0)
        node.input(0).replace_source_output(rounded[source])
        weights = node.input_value(1).get_node().input_value(0).get_node().get_data()
        node.input(1).replace_source_output(rounded_weights(weights).output(0))
    graph.validate_nodes_and_infer_types()


def to_levels(source: Any, low: float, step: float) -> Any:
    """A node that rounds to 256 levels."""
    ends = [ops.constant(np.float32(end)) for end in (low, low + 255 * step)] * 2
    return ops.fake_quantize(source, *ends, 256)


def rounded_weights(weights: NDArray[np.floating]) -> Any:
    """A node that gives them from integers, with a scale for each output channel."""
    weights = weights.astype(np.float32)
    scale = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / _LARGEST_WEIGHT + 1e-12
    whole = ops.convert(ops.constant(np.rint(weights / scale).astype(np.int8)), "f32")
    return ops.multiply(whole, ops.constant(scale))


def _convolutions(graph: Any) -> dict[str, Any]:
    return {
        node.input_value(1).get_any_name(): node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
    }
