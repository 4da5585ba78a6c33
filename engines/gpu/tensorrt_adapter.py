"""Builds and runs engines with TensorRT 10, TensorRT 11 or TensorRT-RTX.

TensorRT reports failure with None or False, and gives the reason only to its logger.
"""

import hashlib
import importlib
import logging
import platform
from collections import deque
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from engines.backends.protocol import BackendError
from engines.cache import recall, remember
from engines.gpu.protocols import FIELDS, MAX_BATCH, USUAL_BATCH, Device
from engines.model import DETECTOR, Model

_log = logging.getLogger(__name__)
Value = TypeVar("Value")

_INPUT, _OUTPUT = "tiles", "output"
_WORKSPACE_BYTES = 2 << 30
_RECIPE = (Path(__file__), Path(__file__).with_name("half_graph.py"))
"""The code that decides an engine's precision and the builder's settings."""


class Product:
    """`tensorrt` or `tensorrt-rtx`, with the logger that must outlive all of its objects."""

    def __init__(self, name: str) -> None:
        trt = importlib.import_module(name.replace("-", "_"))
        self.trt, self.rtx, self.title = trt, name.endswith("rtx"), f"{name} {trt.__version__}"
        if not self.rtx and int(trt.__version__.split(".")[0]) < 10:
            raise BackendError(f"{self.title} is too old: version 10 or 11 is needed")
        self._errors = errors = deque[str](maxlen=3)

        class Logger(trt.ILogger):  # type: ignore[misc,name-defined]
            def log(self, severity: Any, message: str) -> None:
                _log.debug("%s", message)
                if int(severity) <= int(trt.ILogger.Severity.ERROR):
                    errors.append(message)

        self.logger = Logger()

    def need(self, value: Value, doing: str) -> Value:
        said = list(self._errors)
        self._errors.clear()
        if value is None or value is False:
            raise BackendError("; ".join((f"{self.title} cannot {doing}", *said)))
        return value

    def build(self, model: Model, gpu: str | None) -> bytes:
        """An engine for the GPU of that description. With None, RTX builds for its default GPUs."""
        from engines.gpu.half_graph import (
            half_graph,
        )  # Slow to import, and a cached start skips it.

        _log.info("building an engine with %s, which can take minutes", self.title)
        trt, need, card = self.trt, self.need, model.card
        builder = need(trt.Builder(self.logger), "make a builder")
        flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        network = need(builder.create_network(flags), "make a network")
        parser = trt.OnnxParser(network, self.logger)
        graph = half_graph(model.folder / DETECTOR).SerializeToString()
        parsed = parser.parse(graph)
        self._errors.extend(str(parser.get_error(i)) for i in range(parser.num_errors))
        need(parsed, f"parse {model.folder / DETECTOR}")

        config = need(builder.create_builder_config(), "make a configuration")
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
        profile = need(builder.create_optimization_profile(), "make a profile")
        tile = card.tile_px, card.tile_px, card.channels
        profile.set_shape(_INPUT, *((count, *tile) for count in (1, USUAL_BATCH, MAX_BATCH)))
        need(config.add_optimization_profile(profile) >= 0, "take the range of batch sizes")
        if self.rtx and gpu:
            config.num_compute_capabilities = 1
            need(config.set_compute_capability(trt.ComputeCapability.CURRENT, 0), f"target {gpu}")

        key, timings = f"timings; {self.title}; {gpu}", None
        if not self.rtx:  # RTX times no kernels while it builds.
            timings = config.create_timing_cache(recall(key) or b"")
            if timings is None or not config.set_timing_cache(timings, False):
                timings = need(config.create_timing_cache(b""), "make a timing cache")
                need(config.set_timing_cache(timings, False), "use a timing cache")
        plan = bytes(need(builder.build_serialized_network(network, config), "build the engine"))
        if timings is not None:
            remember(key, bytes(need(timings.serialize(), "save its timing cache")))
        return plan

    def plan(self, model: Model, gpu: str, afresh: bool = False) -> bytes:
        """The cached engine, or a new one, which is then cached."""
        recipe = hashlib.sha256(b"".join(path.read_bytes() for path in _RECIPE)).hexdigest()
        system = platform.system(), platform.machine()
        key = repr(
            (model.card.sha256[DETECTOR], self.title, gpu, system, USUAL_BATCH, MAX_BATCH, recipe)
        )
        if afresh or (plan := recall(key)) is None:
            plan = self.build(model, gpu)
            remember(key, plan)
        return plan


load_product = cache(Product)


class TensorRtRunner:
    def __init__(self, product: Product, model: Model, device: Device) -> None:
        self._need, trt, card = product.need, product.trt, model.card
        self._tile = card.tile_px, card.tile_px, card.channels
        self._runtime = self._need(trt.Runtime(product.logger), "make a runtime")
        for afresh in (False, True):  # Even a sound file can be stale in a way that its key misses.
            plan = product.plan(model, device.description, afresh)
            if (engine := self._runtime.deserialize_cuda_engine(plan)) is not None:
                break
        self._engine = self._need(engine, "load the engine")
        _, self.predictions, fields = engine.get_tensor_shape(_OUTPUT)
        types = engine.get_tensor_dtype(_INPUT), engine.get_tensor_dtype(_OUTPUT)
        sound = (
            types == (trt.DataType.UINT8, trt.DataType.FLOAT)
            and self.predictions > 0
            and fields == FIELDS
        )
        self._need(sound, "use an engine that does not turn uint8 tiles into FP32 boxes")
        self._settings = []
        if product.rtx:
            # By default RTX swaps kernels in the background, so the same pixels could score anew.
            settings = self._need(engine.create_runtime_config(), "make a runtime configuration")
            eager = trt.DynamicShapesKernelSpecializationStrategy.EAGER
            settings.dynamic_shapes_kernel_specialization_strategy = eager
            self._settings.append(settings)
        self._context = self._need(
            engine.create_execution_context(*self._settings), "make an execution context"
        )

    def run(self, tiles: int, output: int, count: int, stream: int) -> None:
        need, context = self._need, self._context
        need(context.set_input_shape(_INPUT, (count, *self._tile)), f"take a batch of {count}")
        need(context.set_tensor_address(_INPUT, tiles), "take the input's address")
        need(context.set_tensor_address(_OUTPUT, output), "take the output's address")
        need(context.execute_async_v3(stream), "run the engine")

    def close(self) -> None:
        del self._context, self._settings, self._engine, self._runtime
