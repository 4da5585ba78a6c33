"""One ONNX network on the CPU, through OpenVINO."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from engines.backends.compiling import DECODED_AT_ONCE, Form, Part, compiled_or_cached
from engines.backends.protocol import BackendError
from engines.model import DETECTOR, OUTLINER, Model
from inspection.rows import Pixels

_SCREEN_CELL_PX = 16


class CpuNetwork:
    """Each call runs one square window on one core, so no result depends on a batch."""

    def __init__(self, parts: Sequence[Part], threads: int = 1) -> None:
        """So many threads can run it at once; more wait their turn."""
        self._free: SimpleQueue[_Lane] = SimpleQueue()
        with ThreadPoolExecutor(threads) as pool:
            for lane in pool.map(_Lane, [parts] * threads):
                self._free.put(lane)
        self.shape = lane.shape
        """Of its whole output for a window."""

    def __call__(self, window: Pixels, least_score: float = 0) -> NDArray[np.float32]:
        """A small window is padded with black.

        A detector may leave out sound predictions below `least_score`, but never all.
        """
        lane = self._free.get()
        try:
            return lane.run(window, least_score)
        finally:
            self._free.put(lane)


class _Lane:
    """A network's requests and their memory, for one thread at a time."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._network, *decoders = map(Part.new_request, parts)
        self._pixels = self._network.get_input_tensor().data[0]
        self._decoder = next(iter(decoders), None)
        self.shape = tuple(self._network.output_tensors[0].shape)[1:]
        if self._decoder:
            self.shape = self.shape[0], self._decoder.output_tensors[0].shape[2]
            for index, tensor in enumerate(self._network.output_tensors):
                self._decoder.set_input_tensor(index, tensor)

    def run(self, window: Pixels, least_score: float) -> NDArray[np.float32]:
        if window.shape[:2] != self._pixels.shape[:2]:
            self._pixels[:] = 0
        self._pixels[: window.shape[0], : window.shape[1]] = window
        output: NDArray[np.float32] = self._network.infer(share_outputs=True)[0][0]
        if not self._decoder:
            return output.copy()
        # Impossible scores stay in, for the caller's check to find.
        wanted = ~((output[:, 0] > 0) & (output[:, 0] < least_score))
        wanted[0] = True
        rows, decoded = np.flatnonzero(wanted), []
        for start in range(0, len(rows), DECODED_AT_ONCE):
            some = rows[start : start + DECODED_AT_ONCE]
            self._decoder.input_tensors[-1].data[:] = np.resize(some, DECODED_AT_ONCE)
            decoded.append(self._decoder.infer()[0][0, : len(some)])
        return np.concatenate(decoded)


def load_network(model: Model, file: str, size_px: int, threads: int) -> CpuNetwork:
    """One of a model's networks, in the precision that its card allows."""
    form = Form(size_px, model.card.channels, model.card.int8_ranges.get(file))
    parts = compiled_or_cached(model.folder / file, model.card.sha256[file], form)
    network = CpuNetwork(parts, threads)
    side = size_px if file == OUTLINER else size_px // _SCREEN_CELL_PX
    if network.shape != ((*network.shape[:1], 6) if file == DETECTOR else (side, side)):
        raise BackendError(f"{model.folder / file} is another network: it gives {network.shape}")
    return network
