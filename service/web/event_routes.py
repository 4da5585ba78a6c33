"""The live stream of panels. It reads the database, so a slow listener costs the line nothing."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Depends, Header, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from inspection.records import Record
from service.station import Station
from service.web.access import TheStation, may_read
from service.web.limits import at_most
from service.web.refusals import refusals
from service.web.station_state import state_of

MOST_STREAMS = 32
MOST_REPLAYED = 10_000
HEARTBEAT_S = 2.0
_POLL_S = 0.1
_BATCH = 50
_ID = r"^[0-9]{1,18}$"

router = APIRouter(prefix="/api/v1/events", dependencies=[Depends(may_read)])


class Resume(Record):
    after: str | None = Field(None, pattern=_ID, description="Start after the panel with this ID.")


class _EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get(
    "",
    response_class=_EventStream,
    dependencies=[Depends(at_most(MOST_STREAMS, "event streams"))],
    responses=refusals(401, 429),
)
async def events(
    station: TheStation,
    resume: Annotated[Resume, Query()],
    last_event_id: Annotated[str | None, Header(pattern=_ID)] = None,
) -> _EventStream:
    """Server-sent events: `panel` for each stored panel, `station` as a heartbeat, and `gap`."""
    after_id = int(last_event_id or resume.after or station.database.last_id)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return _EventStream(_stream(station, after_id), headers=headers)


async def _stream(station: Station, after_id: int) -> AsyncIterator[bytes]:
    database, beat_s, told = station.database, 0.0, None
    yield b"retry: 1000\n\n"
    while not station.stopping.is_set():
        # A listener that is ahead heard another database, such as the one before a restore.
        if not 0 <= (last_id := database.last_id) - after_id <= MOST_REPLAYED:
            yield _event("gap", b'{"after":%d,"until":%d}' % (after_id, last_id), last_id)
            after_id = last_id
        news = station.notices
        if news != told or time.monotonic() >= beat_s:
            beat_s, told = time.monotonic() + HEARTBEAT_S, news
            yield _event("station", state_of(station).model_dump_json().encode(), after_id)
        if after_id < last_id:
            batch = await anyio.to_thread.run_sync(
                database.after, after_id, min(_BATCH, last_id - after_id)
            )
            yield b"".join(_event("panel", stored.json, stored.id) for stored in batch)
            after_id = batch[-1].id if batch else last_id
        else:
            await anyio.sleep(_POLL_S)


def _event(name: str, data: bytes, last_id: int) -> bytes:
    """Every event has an ID, so a listener that has heard no panel yet still resumes in place."""
    return b"event: %s\nid: %d\ndata: %s\n\n" % (name.encode(), last_id, data)
