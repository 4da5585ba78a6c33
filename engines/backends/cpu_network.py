"""One ONNX network on the CPU, through OpenVINO."""

import sys
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.backends.protocol import BackendError
from inspection.rows import Pixels

# Importing OpenVINO sends a usage event and writes an ID into the home folder, unless it cannot
# import its telemetry package. The station is offline and closed.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class CpuNetwork:
    """Each call runs one square window on one core, so no result depends on a batch.

    Up to `threads` threads may call it at once.
    """

    def __init__(self, path: Path, size_px: int, channels: int, threads: int) -> None:
        core = openvino.Core()
        settings = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads}
        try:
            graph = core.read_model(path)
            graph.reshape([1, size_px, size_px, channels])
            self._compiled = core.compile_model(
                graph, "CPU", settings | {"ENABLE_CPU_PINNING": False}
            )
        except RuntimeError as error:
            raise BackendError(f"OpenVINO cannot load {path}: {error}") from error
        self._local = threading.local()

    def __call__(self, window: Pixels) -> NDArray[np.float32]:
        """The output for a window, padded with black if small. Valid until this thread's next call."""
        if not hasattr(self._local, "request"):
            request = self._local.request = self._compiled.create_infer_request()
            self._local.pixels = request.get_input_tensor().data[0]
        pixels = self._local.pixels
        if window.shape[:2] != pixels.shape[:2]:
            pixels[:] = 0
        pixels[: window.shape[0], : window.shape[1]] = window
        output: NDArray[np.float32] = self._local.request.infer(share_outputs=True)[0][0]
        return output
