"""One pass down a panel: bands go to the workers as their rows arrive, and come back in order."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from engines.backends.protocol import Backend, Request, TileScan
from engines.deadline import Deadline
from engines.workers import Workers
from inspection.appearance import Appearance
from inspection.geometry import Box
from inspection.rows import Pixels, Rows, RowsMissingError
from inspection.tiling import Grid

BANDS_AHEAD = 8
"""One tile at the detector takes as long as several bands at the screen; these keep cores busy."""


@dataclass(frozen=True)
class Band:
    box: Box
    pixels: Pixels
    scans: list[Future[TileScan]]
    survey: Future[None]

    @property
    def jobs(self) -> list[Future[Any]]:
        return [*self.scans, self.survey]


def sweep(
    rows: Rows,
    grid: Grid,
    backend: Backend,
    request: Request,
    appearance: Appearance,
    workers: Workers,
    deadline: Deadline,
) -> Generator[Band, None, None]:
    """Yield each band when all of its jobs are done. Closing it cancels the rest.

    Raises TimeoutError at the deadline. Before a RowsMissingError, it yields the bands that came.
    """
    started: deque[Band] = deque()

    def finished(leave: int) -> Iterator[Band]:
        while started and (len(started) > leave or all(job.done() for job in started[0].jobs)):
            deadline.wait(started[0].jobs)
            yield started.popleft()

    try:
        for box in grid.bands:
            try:
                frame_wide = rows.read(box.top, box.bottom)
            except RowsMissingError:
                yield from finished(leave=0)
                raise
            pixels = frame_wide[:, box.left : box.right]
            survey = workers.submit(request.rank, partial(appearance.survey, box, frame_wide))
            started.append(Band(box, pixels, backend.scan(pixels, grid.lefts, request), survey))
            yield from finished(leave=BANDS_AHEAD)
        yield from finished(leave=0)
    finally:
        # A running job may go on to read released rows, but nobody takes its result.
        for job in (job for band in started for job in band.jobs):
            job.cancel()
