"""One ONNX network on the CPU, through OpenVINO."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.backends.int8 import Ranges, quantise
from engines.backends.protocol import BackendError
from engines.backends.runtime import openvino
from engines.model import Model
from inspection.rows import Pixels


def read_graph(path: Path, size_px: int, channels: int) -> Any:
    """OpenVINO's graph for one square window."""
    graph = openvino.Core().read_model(path)
    graph.reshape([1, size_px, size_px, channels])
    return graph


class CpuNetwork:
    """Each call runs one square window on one core, so no result depends on a batch.

    Up to `threads` threads may call it at once.
    """

    def __init__(
        self,
        path: Path,
        size_px: int,
        channels: int,
        threads: int,
        ranges: Ranges | None = None,
        fp32: bool = False,
    ) -> None:
        """With `ranges`, the convolutions that they name run in 8-bit integers.

        Unless `fp32` is set, the rest runs in bf16 on a CPU that has it.
        """
        settings: dict[str, object] = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        if fp32:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        try:
            graph = read_graph(path, size_px, channels)
            quantise(graph, ranges or {})
            self._compiled = openvino.Core().compile_model(graph, "CPU", settings)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO cannot load {path}: {error}") from error
        self._local = threading.local()

    def __call__(self, window: Pixels) -> NDArray[np.float32]:
        """A small window is padded with black. The output lasts until this thread's next call."""
        if not hasattr(self._local, "request"):
            request = self._local.request = self._compiled.create_infer_request()
            self._local.pixels = request.get_input_tensor().data[0]
        pixels = self._local.pixels
        if window.shape[:2] != pixels.shape[:2]:
            pixels[:] = 0
        pixels[: window.shape[0], : window.shape[1]] = window
        output: NDArray[np.float32] = self._local.request.infer(share_outputs=True)[0][0]
        return output


def load_network(model: Model, file: str, size_px: int, threads: int) -> CpuNetwork:
    """One of a model's networks, in the precision that its card allows."""
    ranges = model.card.int8_ranges.get(file)
    return CpuNetwork(model.folder / file, size_px, model.card.channels, threads, ranges)
