"""A shallow form of each network goes the whole way. `benchmarks/deployment.py` takes all."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto

from engines.backends.compiling import Form, compiled, read_graph
from engines.backends.cpu_network import CpuNetwork
from engines.backends.int8 import measure_ranges
from engines.gpu.half_graph import half_graph
from engines.gpu.tensorrt_adapter import load_product
from engines.model import DETECTOR
from networks import yolov4
from networks.detector import Blueprint
from networks.graphs import ScoredBoxes, load_weights
from networks.multinet import MultiNet
from networks.sparse_rcnn import network as sparse
from tests.networks.learning import SIZE_PX, tiles
from training.export import export_graph
from training.parity import Reference

BUILDERS = {
    "yolov4": lambda: yolov4.Yolov4(
        yolov4.Design((1, 0, 0), (8,), anchors=(((16, 16),),)), Blueprint(1, 2, 1 / 8)
    ),
    "multinet": lambda: MultiNet(Blueprint(1, 2, 0.5, shrink=2)),
    "sparse-rcnn": lambda: sparse.SparseRcnn(
        sparse.Design(18, 1, 1, stages=1), Blueprint(1, 2, 1 / 32)
    ),
}


@pytest.fixture(scope="module")
def exported(request, tmp_path_factory):
    torch.manual_seed(0)
    graph = ScoredBoxes(BUILDERS[request.param](), SIZE_PX).eval().requires_grad_(False)
    for weight in graph.parameters():  # What starts at zero would hide a fault behind it.
        weight.copy_((weight + 0.02 * torch.randn_like(weight)).half())
    if request.param == "multinet":
        graph.network.segmenter.draw.bias.fill_(2)
    path = tmp_path_factory.mktemp("network") / DETECTOR
    export_graph(graph, SIZE_PX, 1, path)
    return SimpleNamespace(name=request.param, graph=graph, path=path)


@pytest.mark.parametrize("exported", BUILDERS, indirect=True)
def test_an_export_agrees_with_pytorch_and_loads_back(exported):
    path, windows, expected = exported.path, list(tiles().numpy()), exported.graph(tiles())
    assert onnx.load(path).graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    got = CpuNetwork(compiled(path, Form(SIZE_PX, 1, fp32=True)))(windows[0])
    np.testing.assert_allclose(got, expected[0], atol=2e-3)
    assert got[:, 4].max() > 1e-3

    ranges = measure_ranges(read_graph(path, SIZE_PX, 1), windows)
    assert ranges
    assert Reference(exported.graph, windows[:1]).agrees_with(path, ranges)

    again = BUILDERS[exported.name]().eval()
    load_weights(again, path)
    torch.testing.assert_close(ScoredBoxes(again, SIZE_PX)(tiles()), expected)


@pytest.mark.parametrize("exported", ["sparse-rcnn"], indirect=True)
def test_sparse_rcnn_samples_in_fp32_and_builds_in_tensorrt(exported):
    graph = onnx.shape_inference.infer_shapes(half_graph(exported.path), True, True).graph
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
    makers = {node.output[0]: node for node in graph.node}
    grids = [makers[node.input[1]] for node in graph.node if node.op_type == "GridSample"]
    assert len(grids) == 1 + 4
    assert all(grid.op_type != "Cast" for grid in grids)
    assert {types[grid.output[0]] for grid in grids} == {TensorProto.FLOAT}
    assert {types[n.output[0]] for n in graph.node if n.op_type == "Conv"} == {TensorProto.FLOAT16}

    card = SimpleNamespace(tile_px=SIZE_PX, channels=1)
    model = SimpleNamespace(folder=exported.path.parent, card=card)
    assert len(load_product("tensorrt-rtx").build(model, None)) > 20e6


@pytest.mark.parametrize(
    ("ours", "agrees"),
    [
        ([(0, 0, 8, 8, 1e-6), (10, 10, 40, 40, 0.88)], True),
        ([(0, 0, 8, 8, 1e-6), (20, 10, 50, 40, 0.9)], False),
        ([(10, 10, 40, 40, 0.6), (0, 0, 8, 8, 1e-6)], False),
        ([(10, 10, 40, 40, 0.9), (0, 0, 8, 8, 0.3)], False),
        ([(10, 10, 40, 40, 0.9), (0, 0, 8, 8, np.nan)], False),
    ],
)
def test_parity_lets_a_box_change_its_row_and_nothing_else(ours, agrees, monkeypatch):
    theirs = torch.tensor([[(10, 10, 40, 40, 0.9, 0), (0, 0, 8, 8, 1e-6, 0)]])
    got = np.array([(*row, 0) for row in ours], np.float32)
    monkeypatch.setattr("training.parity.compiled", lambda *_: None)
    monkeypatch.setattr("training.parity.CpuNetwork", lambda *_, **__: lambda _: got)
    assert Reference(lambda _: theirs, [tiles()[0].numpy()]).agrees_with(None) == agrees
