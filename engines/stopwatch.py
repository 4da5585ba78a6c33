"""Where one panel's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from inspection.rows import Pixels, Rows

STAGES = ("rows", "detect", "trace", "stitch", "appearance", "rules")
"""The first two are waits: for the camera, and for the screen and the detector."""


class Stopwatch:
    """For one thread. A stage inside another takes its time away from the outer one."""

    def __init__(self) -> None:
        self.stage_s = dict.fromkeys(STAGES, 0.0)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        started_s, counted_s = time.monotonic(), sum(self.stage_s.values())
        try:
            yield
        finally:
            inner_s = sum(self.stage_s.values()) - counted_s
            self.stage_s[stage] += max(time.monotonic() - started_s - inner_s, 0)


class TimedRows:
    """Counts every wait for rows, whichever stage asks for them."""

    def __init__(self, rows: Rows, timed: Stopwatch) -> None:
        self._rows, self._timed = rows, timed
        self.width, self.height, self.simulated = rows.width, rows.height, rows.simulated

    def read(self, top: int, bottom: int) -> Pixels:
        with self._timed("rows"):
            return self._rows.read(top, bottom)

    def release(self, bottom: int) -> None:
        self._rows.release(bottom)

    def confirm(self) -> None:
        with self._timed("rows"):
            self._rows.confirm()
