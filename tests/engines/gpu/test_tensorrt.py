"""TensorRT-RTX really parses and builds here. Loading and running need a GPU, so they are played
by objects that have only the names of the installed package's classes."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock, call

import onnx
import pytest
import tensorrt_rtx as trt
from typer.testing import CliRunner

from engines.backends.protocol import BackendError
from engines.gpu import half_graph, setups
from engines.gpu.kernels import compile_kernels
from engines.gpu.tensorrt_adapter import TensorRtRunner, load_product
from service.cli import app

GPU = SimpleNamespace(description="a GPU")


@pytest.fixture
def product():
    return load_product("tensorrt-rtx")


@pytest.fixture
def build(product, monkeypatch):
    build = Mock(side_effect=[b"first", b"second", b"third"])
    monkeypatch.setattr(product, "build", build)
    return build


@pytest.fixture
def runtime(build, monkeypatch):
    runtime, engine = Mock(spec_set=trt.Runtime), Mock(spec_set=trt.ICudaEngine)
    runtime.deserialize_cuda_engine.return_value = engine
    engine.get_tensor_shape.return_value = trt.Dims((-1, 25200, 6))
    engine.get_tensor_dtype.side_effect = {"tiles": trt.uint8, "output": trt.float32}.get
    engine.create_runtime_config.return_value = Mock(spec_set=trt.IRuntimeConfig)
    engine.create_execution_context.return_value = Mock(spec_set=trt.IExecutionContext)
    monkeypatch.setattr(trt, "Runtime", lambda _: runtime)
    return runtime


def use_graph(monkeypatch, body):
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]>'
        f"small (uint8[n,640,640,1] tiles) => (float[n,640,640,1] output) {{ {body} }}"
    )
    monkeypatch.setattr(half_graph, "half_graph", lambda _: graph)


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (12, 0)])
def test_the_kernels_compile(capability):
    code = compile_kernels(*capability)
    assert code.startswith(b"\x7fELF")
    assert b"\0cut_tiles\0" in code
    assert b"\0keep_candidates\0" in code


def test_a_gpu_too_old_for_the_compiler_is_named():
    with pytest.raises(BackendError, match=r"do not compile for compute capability 3\.5: nvrtc"):
        compile_kernels(3, 5)


def test_the_command_builds_a_real_fp16_engine_of_the_bundled_model(tmp_path, monkeypatch):
    monkeypatch.setattr(setups, "why_no_gpu", lambda: "there is no NVIDIA driver")
    out = tmp_path / "lgp.engine"
    arguments = ["engine", "build", "--backend", "tensorrt-rtx", "--out", str(out)]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert list(tmp_path.iterdir()) == [out]
    assert 14e6 < out.stat().st_size < 29e6  # The weights take 14.6 MB in FP16, and twice in FP32.


def test_a_graph_that_does_not_parse_gives_the_parsers_reason(product, model, monkeypatch):
    use_graph(monkeypatch, "output = Levitate(tiles)")
    with pytest.raises(BackendError, match=r"(?s)cannot parse .*detector\.onnx.*Levitate"):
        product.build(model, None)


def test_an_engine_that_does_not_build_gives_the_builders_reason(product, model, monkeypatch):
    use_graph(monkeypatch, "output = Cast<to=1>(tiles)")
    other = replace(model, card=model.card.model_copy(update={"tile_px": 320}))
    with pytest.raises(BackendError, match=r"(?s)cannot build the engine; .*profile"):
        product.build(other, None)


@pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops")
def test_the_timing_cache_is_kept_and_a_damaged_one_is_replaced(product, model, monkeypatch, cache):
    use_graph(monkeypatch, "output = Cast<to=1>(tiles)")
    monkeypatch.setattr(product, "rtx", False)  # RTX has these calls too, though it times nothing.
    assert product.build(model, "a GPU")
    (timings,) = cache.iterdir()
    assert product.build(model, "a GPU")
    timings.write_bytes(b"damaged")
    assert product.build(model, "a GPU")
    assert timings.read_bytes() != b"damaged"


def test_an_engine_is_built_once_for_each_model_gpu_and_version(product, build, model, monkeypatch):
    build.side_effect = [b"1", b"2", b"3", b"4"]
    retrained = replace(model, card=model.card.model_copy(update={"sha256": {"detector.onnx": ""}}))
    asked = (model, "A"), (model, "A"), (model, "B"), (retrained, "A"), (model, "A")
    assert [product.plan(*what) for what in asked] == [b"1", b"1", b"2", b"3", b"1"]
    monkeypatch.setattr(product, "title", "tensorrt-rtx 99")
    assert product.plan(model, "A") == b"4"


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"!"])
def test_a_damaged_engine_is_rebuilt(product, build, model, cache, damage):
    product.plan(model, "A")
    (path,) = cache.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [product.plan(model, "A") for _ in range(2)] == [b"second", b"second"]


def test_a_cache_that_cannot_be_written_only_warns(product, build, model, cache, caplog):
    cache.write_text("a file in the folder's place")
    assert product.plan(model, "A") == b"first"
    assert "cannot be written" in caplog.text


def test_a_cached_engine_that_does_not_load_is_rebuilt(product, runtime, model):
    load = runtime.deserialize_cuda_engine
    load.side_effect = [None, load.return_value]
    assert TensorRtRunner(product, model, GPU).predictions == 25200
    assert load.call_args_list == [call(b"first"), call(b"second")]
    load.side_effect = [None, None]
    with pytest.raises(BackendError, match="cannot load the engine"):
        TensorRtRunner(product, model, GPU)


def test_an_engine_with_fp16_output_or_no_context_is_refused(product, runtime, model):
    engine = runtime.deserialize_cuda_engine.return_value
    engine.create_execution_context.return_value = None
    with pytest.raises(BackendError, match="cannot make an execution context"):
        TensorRtRunner(product, model, GPU)
    engine.get_tensor_dtype.side_effect = {"tiles": trt.uint8, "output": trt.float16}.get
    with pytest.raises(BackendError, match="FP32 boxes"):
        TensorRtRunner(product, model, GPU)


def test_a_batch_sets_its_shape_and_addresses_and_every_false_is_an_error(product, runtime, model):
    runner = TensorRtRunner(product, model, GPU)
    context = runtime.deserialize_cuda_engine().create_execution_context()
    runner.run(256, 512, 7, 99)
    assert context.method_calls == [
        call.set_input_shape("tiles", (7, 640, 640, 1)),
        call.set_tensor_address("tiles", 256),
        call.set_tensor_address("output", 512),
        call.execute_async_v3(99),
    ]
    for method, answers, complaint in (
        (context.execute_async_v3, [False], "run the engine"),
        (context.set_tensor_address, [True, False], "output's address"),
        (context.set_tensor_address, [False], "input's address"),
        (context.set_input_shape, [False], "batch of 7"),
    ):
        method.side_effect = answers
        with pytest.raises(BackendError, match=complaint):
            runner.run(256, 512, 7, 99)
