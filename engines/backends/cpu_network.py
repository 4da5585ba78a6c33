"""One ONNX network on the CPU, through OpenVINO."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.backends.compiling import DECODED_AT_ONCE, Form, compiled_or_cached
from engines.model import Model
from inspection.rows import Pixels


class CpuNetwork:
    """Each call runs one square window on one core, so no result depends on a batch."""

    def __init__(self, compiled: Sequence[Any]) -> None:
        self._compiled, self._local = compiled, threading.local()

    def __call__(self, window: Pixels, least_score: float = 0) -> NDArray[np.float32]:
        """A small window is padded with black. The output lasts until this thread's next call.

        A detector may leave out sound predictions below `least_score`, but never all.
        """
        if not hasattr(self._local, "lane"):
            self._local.lane = _Lane(*(part.create_infer_request() for part in self._compiled))
        lane: _Lane = self._local.lane
        return lane.run(window, least_score)


class _Lane:
    """One thread's requests, and their memory."""

    def __init__(self, network: Any, decoder: Any = None) -> None:
        self._network, self._decoder = network, decoder
        self._pixels = network.get_input_tensor().data[0]
        if decoder:
            for index, tensor in enumerate(network.output_tensors):
                decoder.set_input_tensor(index, tensor)
            self._rows = decoder.input_tensors[-1].data

    def run(self, window: Pixels, least_score: float) -> NDArray[np.float32]:
        if window.shape[:2] != self._pixels.shape[:2]:
            self._pixels[:] = 0
        self._pixels[: window.shape[0], : window.shape[1]] = window
        output: NDArray[np.float32] = self._network.infer(share_outputs=True)[0][0]
        if not self._decoder:
            return output
        # Impossible scores stay in, for the caller's check to find.
        wanted = ~((output[:, 0] > 0) & (output[:, 0] < least_score))
        wanted[0] = True
        rows = np.flatnonzero(wanted)
        starts = range(0, len(rows), DECODED_AT_ONCE)
        return np.concatenate([self._decoded(rows[i : i + DECODED_AT_ONCE]) for i in starts])

    def _decoded(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        self._rows[:] = np.resize(rows, DECODED_AT_ONCE)
        decoded: NDArray[np.float32] = self._decoder.infer()[0][0, : len(rows)]
        return decoded


def load_network(model: Model, file: str, size_px: int, threads: int) -> CpuNetwork:
    """One of a model's networks, in the precision that its card allows."""
    card = model.card
    form = Form(size_px, card.channels, threads, card.int8_ranges.get(file))
    return CpuNetwork(compiled_or_cached(model.folder / file, card.sha256[file], form))
