"""The FP16 networks, run on the CPU with FP16 values between all layers."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from torch.nn import functional

from engines.backends.protocol import BackendError
from engines.gpu.half_graph import half_graph
from engines.gpu.torch_runner import HalfDetector
from engines.model import DETECTOR


def through_torch(function, *arrays):
    """Computes in FP32 and rounds once, as a GPU does. The reference's own loops take minutes."""
    tensors = (torch.from_numpy(array.astype(np.float32)) for array in arrays if array is not None)
    return (function(*tensors).numpy().astype(arrays[0].dtype),)


class Conv(OpRun):
    def _run(self, x, weights, bias=None, *, strides, pads, **_):
        settings = {"stride": strides, "padding": pads[:2]}
        return through_torch(lambda *t: functional.conv2d(*t, **settings), x, weights, bias)


class MaxPool(OpRun):
    def _run(self, x, *, kernel_shape, strides, pads, **_):
        return through_torch(lambda t: functional.max_pool2d(t, kernel_shape, strides, pads[:2]), x)


class Resize(OpRun):
    def _run(self, x, _roi, scales, **_):
        return (x.repeat(int(scales[2]), 2).repeat(int(scales[3]), 3),)


class MatMul(OpRun):
    def _run(self, a, b):
        return through_torch(torch.matmul, a, b)


class Sigmoid(OpRun):
    def _run(self, x):
        return through_torch(torch.sigmoid, x)


def assert_close(output, expected):
    strong = expected[..., 4] > 0.3
    assert output.dtype == np.float32
    assert strong.any()
    assert np.isfinite(output).all()
    assert np.abs(output - expected)[..., 4].max() < 0.03
    ours, theirs = output[strong][:, :4], expected[strong][:, :4]
    longest_px = (theirs[:, 2:] - theirs[:, :2]).max(axis=1, keepdims=True)
    assert (np.abs(ours - theirs) < 1 + 0.02 * longest_px).all()


@pytest.fixture(scope="module")
def graph(model):
    return half_graph(model.folder / DETECTOR)


def test_convolutions_are_fp16_and_sums_and_decoding_are_not(graph):
    typed = onnx.shape_inference.infer_shapes(graph, check_type=True, strict_mode=True).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*typed.value_info, *typed.output)}

    def types_of(*operators):
        return {types[node.output[0]] for node in typed.node if node.op_type in operators}

    assert types_of("Conv", "MaxPool", "Resize") == {TensorProto.FLOAT16}
    for operator in ("ReduceMean", "LayerNormalization", "Softmax", "Tanh", "Exp"):
        assert types_of(operator) == {TensorProto.FLOAT}
    assert types_of("BatchNormalization") == set()
    assert types["output"] == TensorProto.FLOAT


def test_the_fp16_graph_agrees_with_the_cpu_and_stays_finite_on_white(graph, model, detect):
    tiles = np.stack([model.known_tile(), np.full((640, 640, 1), 255, np.uint8)])
    evaluator = ReferenceEvaluator(graph, new_ops=[Conv, MaxPool, Resize, MatMul, Sigmoid])
    (output,) = evaluator.run(None, {"tiles": tiles})
    assert_close(output[:1], detect(tiles[:1]))
    assert np.isfinite(output[1]).all()


def test_weights_beyond_fp16_are_refused(tmp_path):
    huge = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]>'
        "huge (float[1,1,2,2] x) => (float[1,1,2,2] y) { h = Conv(x, gain) y = Tanh(h) }"
    )
    gain = numpy_helper.from_array(np.full((1, 1, 1, 1), 7e4, np.float32), "gain")
    huge.graph.initializer.append(gain)
    onnx.save(huge, tmp_path / "huge.onnx")
    with pytest.raises(BackendError, match="gain does not fit in FP16"):
        half_graph(tmp_path / "huge.onnx")


def test_pytorchs_fp16_network_agrees_with_the_cpu(model, detect, monkeypatch):
    convolve = functional.conv2d

    def quickly(x, weight, bias, *settings):  # Few CPUs have fast FP16 convolutions.
        assert weight.dtype == torch.float16
        assert torch.get_autocast_dtype("cpu") == torch.float16
        with torch.autocast("cpu", enabled=False):
            bias = bias if bias is None else bias.float()
            return convolve(x.half().float(), weight.float(), bias, *settings).half()

    monkeypatch.setattr(functional, "conv2d", quickly)
    tiles = model.known_tile()[None].copy()
    assert_close(HalfDetector(model)(torch.from_numpy(tiles)).numpy(), detect(tiles))
