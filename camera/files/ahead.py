"""Decoding that runs ahead of the reader, so that it shares the cores with the inspection."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

BAND_BYTES = 4 << 20
"""What one job should decode."""
_MOST_AHEAD, _MOST_AHEAD_BYTES = 4, 64 << 20

Band = TypeVar("Band")


def ahead(
    jobs: Iterable[Callable[[], Band]], band_bytes: int, threads: int
) -> Generator[Band, None, None]:
    """Each job's band, or its error, in order. Closing the generator stops its threads."""
    pool, started = ThreadPoolExecutor(threads, "decoder"), deque[Future[Band]]()
    try:
        for job in jobs:
            started.append(pool.submit(job))
            if len(started) > min(_MOST_AHEAD, _MOST_AHEAD_BYTES // band_bytes):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
