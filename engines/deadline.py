"""When the work on a live panel must stop."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Any

_POLL_S = 0.01


class GaveWayError(TimeoutError):
    """A filthy plate was left unfinished, so that the next one would not be held up."""


class Deadline:
    """For the one thread that inspects the panel."""

    def __init__(self, at_s: float | None, in_the_way: Callable[[], bool] | None = None) -> None:
        """`at_s` is on the clock of time.monotonic(). With None, time never runs out."""
        self._at_s, self._in_the_way = at_s, in_the_way
        self.kept_back_s = 0.0
        """For what must still be done with the findings so far."""
        self.filthy = False

    def check(self) -> None:
        """Raises TimeoutError if the work must stop now."""
        if self._at_s is not None and time.monotonic() > self._at_s - self.kept_back_s:
            raise TimeoutError
        if self.filthy and self._in_the_way and self._in_the_way():
            raise GaveWayError

    def wait(self, jobs: Collection[Future[Any]]) -> None:
        """Raises TimeoutError as `check` does, even if the jobs are done."""
        while wait(jobs, None if self._at_s is None else _POLL_S).not_done:
            self.check()
        self.check()
