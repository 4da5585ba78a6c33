"""The threads that do a station's pixel work, one for each core."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import PriorityQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_AHEAD = 4
"""Items begun for each thread, so that a slow one at the head stalls no other."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    job: Callable[[Item], Value],
    items: Iterable[Item],
    at_once: int,
    may_share: Callable[[Item], bool] = lambda _: True,
) -> Iterator[Value]:
    """Map with a few jobs running at once. An item that may not share the machine runs alone."""
    started: deque[Future[Value]] = deque()
    with ThreadPoolExecutor(at_once, thread_name_prefix="image") as pool:
        for item in items:
            shares = may_share(item)
            while len(started) >= (_AHEAD * at_once if shares else 1):
                yield started.popleft().result()
            if shares:
                started.append(pool.submit(job, item))
            else:
                yield job(item)
        while started:
            yield started.popleft().result()


class Workers:
    """Runs jobs of the lowest rank first, and those of one rank in order. `close` stops it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, thread_name_prefix="worker")
        self._jobs: PriorityQueue[tuple[int, int, Future[Any], Callable[[], Any]]] = PriorityQueue()
        self._order = itertools.count()

    def submit(self, rank: int, job: Callable[[], Value]) -> Future[Value]:
        future: Future[Value] = Future()
        self._jobs.put((rank, next(self._order), future, job))
        self._pool.submit(self._run_next)
        return future

    def close(self) -> None:
        self._pool.shutdown()

    def _run_next(self) -> None:
        _, _, future, job = self._jobs.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
