"""Moves batches through the GPU: up, cut into tiles, through the detector, and candidates back."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.backends.protocol import BackendError, Request, TileScan, select_candidates
from engines.gpu.protocols import FIELDS, MAX_BATCH, Device, Runner
from engines.model import Model
from inspection.rows import Pixels

LANES = 3
"""One batch is being staged, one is on its way up, and one is in the detector."""
_HEAD = 256
"""Bytes before a buffer's body: the tiles' lefts on the way up, the total on the way back."""
_KEPT = np.dtype([("index", np.uint32), ("fields", np.float32, FIELDS)])
_POLL_S = 0.0002


@dataclass(frozen=True)
class Setup:
    """All that it takes to open the GPU, at the start or again after an error."""

    name: str
    model: Model
    open_device: Callable[[], Device]
    open_runner: Callable[[Model, Device], Runner]
    batch: int = MAX_BATCH
    patience_s: float = 10
    """A GPU that takes longer over one batch has hung."""


class Batch(NamedTuple):
    """Tiles of one band. Bands never share a batch, so load cannot change a result."""

    band: Pixels
    least_score: float
    tiles: list[tuple[int, Future[TileScan]]]
    """Each tile's left edge, and where its result goes."""

    def fail(self, error: BackendError) -> None:
        for _, future in self.tiles:
            if not future.done():
                future.set_exception(error)


class _Lane(NamedTuple):
    """The buffers that belong to one batch until its candidates are back."""

    staging: NDArray[np.uint8]
    band: int
    kept: int
    copy_marks: list[int]
    compute_marks: list[int]


class Lanes:
    """The open GPU, for the thread that opened it. It is also a back end that blocks."""

    screens = False

    def __init__(self, setup: Setup) -> None:
        self.name, self._setup, card = setup.name, setup, setup.model.card
        self._tile_bytes = card.tile_px**2 * card.channels
        self.stage_ms: defaultdict[str, float] = defaultdict(float)
        self.busy: deque[tuple[_Lane, Batch]] = deque()
        with ExitStack() as parts:
            self.device = device = setup.open_device()
            parts.callback(device.close)
            self._runner = setup.open_runner(setup.model, device)
            parts.callback(self._runner.close)
            parts.callback(device.drain)
            self.predictions = self._runner.predictions
            self._copy, self._compute = device.stream(), device.stream()
            pixels, rows = setup.batch * self._tile_bytes, setup.batch * self.predictions
            # One stream does all the computing in order, so the lanes can share these two.
            self.tiles, self.output = device.allocate(pixels), device.allocate(rows * FIELDS * 4)
            self._free = deque(
                _Lane(
                    device.page_locked(_HEAD + pixels),
                    device.allocate(_HEAD + pixels),
                    device.allocate(_HEAD + rows * _KEPT.itemsize),
                    [device.event() for _ in range(2)],
                    [device.event() for _ in range(4)],
                )
                for _ in range(LANES)
            )
            self._parts = parts.pop_all()

    def close(self) -> None:
        self._parts.close()

    def scan(self, band: Pixels, lefts: Sequence[int], request: Request) -> list[Future[TileScan]]:
        """One batch, from start to finish, while no other is under way."""
        batch = Batch(band, request.least_score, [(left, Future()) for left in lefts])
        self.start(batch)
        self.finish()
        return [future for _, future in batch.tiles]

    def start(self, batch: Batch) -> None:
        """Queue a batch's work on a free lane. The band is not read again afterwards."""
        device, stream, card = self.device, self._compute, self._setup.model.card
        lane, count, predictions = self._free.popleft(), len(batch.tiles), self.predictions
        self.busy.append((lane, batch))
        rows, width = self._upload(lane, batch)
        began, cut, detected, kept = lane.compute_marks
        device.hold(stream, lane.copy_marks[-1])
        device.record(began, stream)

        pointers = map(np.uint64, (lane.band + _HEAD, lane.band, self.tiles))
        sizes = map(np.uint32, (count, rows, width, card.tile_px, card.tile_px * card.channels))
        device.launch("cut_tiles", count * self._tile_bytes, [*pointers, *sizes], stream)
        device.record(cut, stream)

        # No working network scores zero, so a tile that the runner skips cannot pass as the last.
        device.zero(self.output, count * predictions * FIELDS * 4, stream)
        self._runner.run(self.tiles, self.output, count, stream)
        device.record(detected, stream)

        device.zero(lane.kept, _HEAD, stream)
        pointers = map(np.uint64, (self.output, lane.kept, lane.kept + _HEAD))
        numbers = np.uint32(count), np.uint32(predictions), np.float32(batch.least_score)
        device.launch("keep_candidates", count * predictions, [*pointers, *numbers], stream)
        device.record(kept, stream)

    def finish(self) -> None:
        """Wait for the oldest batch, and settle its futures. Raises TimeoutError if it hangs."""
        lane, batch = self.busy[0]
        deadline_s = time.monotonic() + self._setup.patience_s
        while not self.device.passed(lane.compute_marks[-1]):
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"no answer within {self._setup.patience_s:g} s")
            time.sleep(_POLL_S)
        spans = lane.copy_marks, *pairwise(lane.compute_marks)
        for stage, span in zip(("upload", "cut", "detector", "keep"), spans, strict=True):
            self.stage_ms[stage] += self.device.elapsed_ms(*span)

        started_s = time.perf_counter()
        outputs = self._download(lane, len(batch.tiles))
        for (_, future), output in zip(batch.tiles, outputs, strict=True):
            try:
                future.set_result(select_candidates(output, batch.least_score))
            except BackendError as error:
                future.set_exception(error.with_traceback(None))
        self.stage_ms["download"] += (time.perf_counter() - started_s) * 1000
        self._free.append(self.busy.popleft()[0])

    def _upload(self, lane: _Lane, batch: Batch) -> tuple[int, int]:
        """Send the part of the band under the tiles. Gives its rows, and the bytes in a row."""
        started_s, card = time.perf_counter(), self._setup.model.card
        lefts = np.array([left for left, _ in batch.tiles])
        part = batch.band[:, lefts[0] : lefts[-1] + card.tile_px]
        staged = lane.staging[: _HEAD + len(part) * part.shape[1] * card.channels]
        staged[:_HEAD].view(np.uint32)[: len(lefts)] = (lefts - lefts[0]) * card.channels
        staged[_HEAD:].reshape(*part.shape[:2], card.channels)[:] = part
        self.stage_ms["staging"] += (time.perf_counter() - started_s) * 1000
        self.device.record(lane.copy_marks[0], self._copy)
        self.device.upload(lane.band, staged, self._copy)
        self.device.record(lane.copy_marks[1], self._copy)
        return len(part), part.shape[1] * card.channels

    def _download(self, lane: _Lane, count: int) -> list[NDArray[np.float32]]:
        """What the kernel kept of each tile's output, in the output's own order."""
        firsts = np.arange(count) * self.predictions
        total = int(self.device.download(lane.kept, 4).view(np.uint32)[0])
        if count <= total <= count * self.predictions:
            kept = self.device.download(lane.kept + _HEAD, total * _KEPT.itemsize).view(_KEPT)
            kept = kept[np.argsort(kept["index"])]
            starts = np.flatnonzero(np.isin(kept["index"], firsts))
            if len(starts) == count:
                return np.split(kept["fields"], starts[1:])
        raise BackendError("its list of candidates does not account for every tile")
