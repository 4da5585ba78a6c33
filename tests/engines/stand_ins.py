"""Back ends that misbehave, or that see perfectly, which the real one cannot be made to do."""

from functools import partial

import cv2
import numpy as np

from engines.backends.cpu import CpuBackend
from engines.backends.protocol import select_candidates


class Tampered:
    """The CPU back end until `output` is set; from then on that gives the detector's output."""

    name, screens = "tampered", True

    def __init__(self, model, workers):
        self._real, self._workers = CpuBackend(model, workers), workers
        self.output = None

    def scan(self, band, lefts, request):
        if self.output is None:
            return self._real.scan(band, lefts, request)
        tiles = (band[:, left : left + 640] for left in lefts)
        return [self._workers.submit(1, partial(self._look, t, request)) for t in tiles]

    def close(self):
        self._real.close()

    def _look(self, tile, request):
        return select_candidates(self.output(tile), request.least_score)


def nothing(_tile):
    return np.array([[0, 0, 9, 9, 1e-6, 0]], np.float32)


def perfect(tile):
    """A box round everything brighter than the plate's own dots."""
    _, _, stats, _ = cv2.connectedComponentsWithStats((tile[..., 0] > 200).view(np.uint8))
    found = [[x, y, x + w, y + h, 0.99, max(w, h) > 25] for x, y, w, h, _ in stats[1:]]
    return np.array([*nothing(tile), *found], np.float32)
