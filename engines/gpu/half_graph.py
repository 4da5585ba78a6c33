"""The detector with its body in FP16: a strongly typed engine computes as its graph says."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxscript import optimizer

from engines.backends.protocol import BackendError

_SUMS = frozenset({"LayerNormalization", "ReduceMean", "Softmax"})
"""Over 400 cells of about 150, a sum nears FP16's 65504, and a sum of squares is far beyond it."""
_SOURCES = frozenset({"Cast", "Constant", "ConstantOfShape"})
"""Their output's type does not follow their input's."""


def half_graph(path: Path) -> onnx.ModelProto:
    """Input and output keep their types.

    Sums, attention's scores, sampling and all that follows the last convolution stay in FP32.
    """
    # Folding comes first, in FP32: a batch norm's variance can leave FP16's range.
    unlimited = 1 << 31
    model = optimizer.optimize(
        onnx.load(path), input_size_limit=unlimited, output_size_limit=unlimited
    )
    graph = model.graph
    weights = {t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT}
    floats = {
        value.name
        for value in (*graph.value_info, *graph.output)
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    is_half = dict.fromkeys([*floats, *weights], False)
    nodes: list[onnx.NodeProto] = []

    def as_type(name: str, half: bool) -> str:
        if is_half[name] == half:
            return name
        twin = f"{name}.{'half' if half else 'float'}"
        if twin not in is_half:
            is_half[twin] = half
            if name in weights:
                graph.initializer.append(_halved(weights[name], twin))
            else:
                to = TensorProto.FLOAT16 if half else TensorProto.FLOAT
                nodes.append(helper.make_node("Cast", [name], [twin], to=to))
        return twin

    body = _half_nodes(graph)
    for node in graph.node:
        half = node.output[0] in body
        # The scales of a Resize are FP32 whatever it resizes.
        for place, name in enumerate(node.input[: 1 if node.op_type == "Resize" else None]):
            if name in is_half:
                node.input[place] = as_type(name, half)
        is_half.update((name, half) for name in node.output if name in floats)
        nodes.append(node)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model


def _half_nodes(graph: onnx.GraphProto) -> set[str]:
    """Each node by its first output: the convolutions and what leads to one, less the risky."""
    body, upstream = set(), set[str]()
    attention_scores = {node.input[0] for node in graph.node if node.op_type == "Softmax"}
    for node in reversed(graph.node):
        if node.op_type == "Conv" or upstream.intersection(node.output):
            sampler = node.op_type == "GridSample"
            # FP16 is too coarse for a grid, and TensorRT wants the map in the grid's type.
            upstream.update(node.input[: 1 if sampler else None])
            if not sampler and node.op_type not in _SUMS | _SOURCES:
                body.add(node.output[0])
    return body - attention_scores


def _halved(tensor: TensorProto, name: str) -> TensorProto:
    values = numpy_helper.to_array(tensor)
    if not (np.abs(values) <= np.finfo(np.float16).max).all():
        raise BackendError(f"the detector's {tensor.name} does not fit in FP16")
    return numpy_helper.from_array(values.astype(np.float16), name)
