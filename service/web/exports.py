"""Long downloads, which spare the line."""

import time
from collections.abc import AsyncIterator, Iterator

import anyio
from fastapi import Depends

from service.station import Station
from service.web.limits import at_most

EXPORTS_AT_ONCE = 2
_REST = 3
"""An export rests this many times as long as it computes: the line shares its interpreter."""

exporting = Depends(at_most(EXPORTS_AT_ONCE, "exports"))


async def paced(pieces: Iterator[bytes], station: Station) -> AsyncIterator[bytes]:
    def step() -> tuple[bytes | None, float]:
        started_s = time.thread_time()
        return next(pieces, None), time.thread_time() - started_s

    while not station.stopping.is_set():
        piece, busy_s = await anyio.to_thread.run_sync(step)
        if piece is None:
            return
        yield piece
        await anyio.sleep(_REST * busy_s)
    # This breaks the connection, so that half a file cannot pass for a whole one.
    raise ConnectionAbortedError("the station stopped during an export")
