"""The GPU back end. One thread owns the GPU; every other thread only queues work for it."""

import itertools
import logging
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import Empty, PriorityQueue

from engines.backends.protocol import BackendError, BackendLostError, Request, TileScan
from engines.gpu.lanes import LANES, Batch, Lanes, Setup
from engines.known_answer import check_known_answer
from inspection.rows import Pixels

_log = logging.getLogger(__name__)


class GpuBackend:
    """After an error it opens the GPU afresh. If that fails, every scan is a BackendLostError."""

    screens = False

    def __init__(self, setup: Setup) -> None:
        """Returns once the GPU has given the model's known answer. Raises BackendError."""
        self.name, self._setup = setup.name, setup
        self._queue: PriorityQueue[tuple[float, int, Batch | None]] = PriorityQueue()
        self._order, self._door = itertools.count(), threading.Lock()
        self._refusal: str | None = None
        self._opened: Future[None] = Future()
        # A daemon, so that neither a hung GPU nor a long engine build keeps the process alive.
        self._owner = threading.Thread(target=self._own, name="gpu", daemon=True)
        self._owner.start()
        self._opened.result()

    def scan(self, band: Pixels, lefts: Sequence[int], request: Request) -> list[Future[TileScan]]:
        tiles: list[tuple[int, Future[TileScan]]] = [(left, Future()) for left in lefts]
        with self._door:
            if self._refusal:
                raise BackendLostError(self._refusal)
            for first in range(0, len(tiles), self._setup.batch):
                batch = Batch(band, request.least_score, tiles[first : first + self._setup.batch])
                self._queue.put((request.rank, next(self._order), batch))
        return [future for _, future in tiles]

    def close(self) -> None:
        """Batches on the GPU are finished, and those that still wait fail."""
        self._refuse(f"{self.name} is closed")
        self._owner.join(self._setup.patience_s)

    def _refuse(self, reason: str) -> None:
        """Fail all that waits and all that is yet to come, and tell the owner to stop."""
        with self._door:
            if self._refusal:
                return
            self._refusal = reason
        with suppress(Empty):
            while batch := self._queue.get_nowait()[2]:
                _claimed(batch).fail(BackendLostError(reason))
        self._queue.put((math.inf, 0, None))

    def _own(self) -> None:
        # Errors leave this thread as text: a traceback would carry GPU objects with it.
        try:
            while not self._refusal:
                with closing(Lanes(self._setup)) as lanes:
                    check_known_answer(lanes, self._setup.model)
                    if not self._opened.done():
                        self._opened.set_result(None)
                    self._serve(lanes)
        except Exception as error:
            _log.debug("%s did not open", self.name, exc_info=error)
            if self._opened.done():
                self._refuse(f"{self.name} did not recover from an error: {error}")
            else:
                self._opened.set_exception(BackendError(str(error)))

    def _serve(self, lanes: Lanes) -> None:
        """Until told to stop, or until the GPU fails."""
        try:
            while True:
                if len(lanes.busy) == LANES or (lanes.busy and self._queue.empty()):
                    lanes.finish()
                elif (batch := self._queue.get()[2]) is None:
                    break
                elif (batch := _claimed(batch)).tiles:
                    lanes.start(batch)
            while lanes.busy:
                lanes.finish()
        except Exception as error:
            reason = f"the GPU failed under {self.name}: {error}"
            _log.error("%s", reason)
            if isinstance(error, TimeoutError):  # Even closing a hung GPU may never return.
                self._refuse(reason)
            for _, failed in lanes.busy:
                failed.fail(BackendError(reason))


def _claimed(batch: Batch) -> Batch:
    """The tiles that were not cancelled. From now on they cannot be."""
    return batch._replace(tiles=[t for t in batch.tiles if t[1].set_running_or_notify_cancel()])
