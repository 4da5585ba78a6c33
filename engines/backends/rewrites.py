"""Changes that make a graph quicker on a CPU and keep its answers. They alter the graph.

They are made as a model is loaded, so every model folder gains from them. A graph that lacks the
structure that one looks for stays as it is.
"""

from typing import Any

import numpy as np

from engines.backends.int8 import rounded_weights, to_levels
from engines.backends.runtime import openvino, ops, passes

_PREPARATION = ("Convert", "Transpose", "Subtract", "Divide")
_ROW_BY_ROW = {
    *("Add", "Subtract", "Multiply", "Divide", "Tanh", "Exp", "Sigmoid"),
    *("Convert", "Slice", "TopK", "Concat"),
}


def read_pixels_in_runs(graph: Any, in_integers: bool) -> None:
    """Give a strided first convolution neighbouring pixels as its channels.

    That moves no memory, and fills vector lanes that one grey channel leaves empty. In integers,
    the pixels go in as they are, and only the weights are rounded.
    """
    pixels = graph.get_parameters()[0]
    steps = [pixels]
    for kind in (*_PREPARATION, "Convolution"):
        readers = [use.get_node() for use in steps[-1].output(0).get_target_inputs()]
        readers = [node for node in readers if node.get_type_name() == kind]
        if len(readers) != 1:
            return
        steps += readers
    centre, spread, weights = (_value(node.input_value(1)) for node in steps[-3:])
    first = steps[-1]
    (stride, _), (pad, _) = first.get_strides(), first.get_pads_begin()
    outputs, channels, size, _ = weights.shape
    if stride == 1 or size % stride or pad % stride:
        return

    _, height, width, _ = pixels.shape
    runs = ops.reshape(pixels, [1, height, width // stride, stride * channels], False)
    levels = ops.subtract(ops.transpose(ops.convert(runs, "f32"), [0, 3, 1, 2]), centre)
    weights = (weights / spread).reshape(outputs, channels, size, size // stride, stride)
    weights = weights.transpose(0, 4, 1, 2, 3).reshape(outputs, -1, size, size // stride)
    if in_integers:
        levels = to_levels(levels, -float(centre), 1)
    kernel = rounded_weights(weights) if in_integers else ops.constant(weights)
    pads = [pad, pad // stride]
    quick = ops.convolution(levels, kernel, [stride, 1], pads, pads, [1, 1])
    first.output(0).replace(quick.output(0))


def pool_for_means(graph: Any) -> None:
    """Pooling reads a map in the order of its memory, where a mean over its rows does not."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "ReduceMean" and len(shape := node.get_input_shape(0)) == 4:
            axes = {int(axis) % 4 for axis in _value(node.input_value(1)).flat}
            if shape[0] == 1 and axes <= {2, 3}:
                window = [shape[axis] if axis in axes else 1 for axis in (2, 3)]
                pooled = ops.avg_pool(node.input_value(0), [1, 1], [0, 0], [0, 0], window, True)
                node.output(0).replace(ops.reshape(pooled, list(node.shape), False).output(0))


def split_off_decoder(graph: Any, at_once: int) -> tuple[Any, Any] | None:
    """If each prediction is decoded on its own, two graphs that together replace this one.

    The first gives the scores and the raw predictions. The second takes those and `at_once`
    indices, and gives the decoded predictions at the indices.
    """
    fields = graph.get_results()[0].input_value(0).get_node()
    if fields.get_type_name() != "Concat" or len(fields.inputs()) != 3:
        return None
    boxes, score, kind = fields.input_values()
    uses = _sources([boxes, kind], fields.shape[1])
    # The rest are constants. With several raw outputs, others may share the work after them.
    raw = {use.get_source_output() for use in uses if len(use.get_shape()) == 3}
    if len(raw) != 1:
        return None

    handed = {output: ops.parameter(output.get_shape(), np.float32) for output in (score, *raw)}
    rows = ops.parameter([at_once], np.int32)
    for use, source in [(use, use.get_source_output()) for use in (*uses, fields.input(1))]:
        axis = len(source.get_shape()) - 2
        use.replace_source_output(ops.gather(handed.get(source, source), rows, axis).output(0))
    decoder = openvino.Model([fields], [*handed.values(), rows])
    decoder.validate_nodes_and_infer_types()
    return openvino.Model([*handed], graph.get_parameters()), decoder


def _sources(outputs: list[Any], predictions: int) -> list[Any]:
    """The inputs, with a row for each prediction, by which values enter row-by-row work."""
    found = []
    for output in outputs:
        for use in output.get_node().inputs():
            source = use.get_source_output()
            if list(source.get_shape())[-2:-1] == [predictions]:
                node = source.get_node()
                rows_kept = [list(x.get_shape())[-2:-1] for x in node.inputs()].count([predictions])
                inside = node.get_type_name() in _ROW_BY_ROW and rows_kept
                found += _sources([source], predictions) if inside else [use]
    return found


def _value(output: Any) -> Any:
    """Of a part of the graph that depends on no input."""
    part = openvino.Model([output], []).clone()
    passes.ConstantFolding().run_on_model(part)
    return np.array(part.get_results()[0].input_value(0).get_node().get_data())
