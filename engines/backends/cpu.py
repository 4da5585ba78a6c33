"""The CPU back end: the screen, then the detector, a tile at a time on every core."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

from engines.backends.cpu_network import load_network
from engines.backends.cpu_screen import CpuScreen
from engines.backends.protocol import Request, TileScan, select_candidates
from engines.model import DETECTOR, Model
from engines.workers import Workers
from inspection.rows import Pixels


class CpuBackend:
    name = "openvino"
    screens = True

    def __init__(self, model: Model, workers: Workers) -> None:
        self._workers, self._tile_px = workers, model.card.tile_px
        screen = workers.submit(0, partial(CpuScreen, model, workers.count))
        self._second_threshold = model.card.screen.second_threshold
        self._detector = load_network(model, DETECTOR, self._tile_px, workers.count)
        self._screen = screen.result()

    def scan(self, band: Pixels, lefts: Sequence[int], request: Request) -> list[Future[TileScan]]:
        tiles = (band[:, left : left + self._tile_px] for left in lefts)
        return [self._workers.submit(request.rank, partial(self._look, t, request)) for t in tiles]

    def close(self) -> None:
        """The workers belong to the caller, and OpenVINO frees its own memory."""

    def _look(self, tile: Pixels, request: Request) -> TileScan:
        threshold = request.screen_threshold
        if threshold and not self._screen.suspects(tile, threshold, self._second_threshold):
            return TileScan(None)
        return select_candidates(self._detector(tile, request.least_score), request.least_score)
