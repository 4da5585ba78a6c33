"""Uploading an image for inspection."""

import math
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Annotated

import anyio
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from pydantic import Field

from inspection.records import Record
from service import recipes
from service.config import UPLOAD_PREFIX
from service.panels import Panel, Pass
from service.station import Station
from service.web.access import TheStation, may_change
from service.web.limits import at_most
from service.web.refusals import refusals, refusing

UPLOADS_AT_ONCE = 2
MOST_UPLOADS = 32
LARGE_BYTES = 16 << 20
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

router = APIRouter(prefix="/api/v1/panels", dependencies=[Depends(may_change)])


class Upload(Record):
    part_id: str | None = Field(None, max_length=256)
    lot: str | None = Field(None, max_length=256)
    recipe: str = recipes.DEFAULT
    bit_depth: int | None = Field(None, ge=9, le=16)


class Turns:
    """Few large uploads take up the disk at once, and no small one waits for a slow sender."""

    def __init__(self) -> None:
        self.large = anyio.Semaphore(UPLOADS_AT_ONCE)
        self.inspection = anyio.Semaphore(UPLOADS_AT_ONCE)


@router.post(
    "",
    dependencies=[Depends(at_most(MOST_UPLOADS, "uploads"))],
    responses=refusals(400, 401, 408, 413, 429, 503, 507),
    openapi_extra={"requestBody": {"content": _BYTES}},
)
async def upload(request: Request, station: TheStation, given: Annotated[Upload, Query()]) -> Panel:
    """Inspect the body, an image file's bytes. One that cannot be read gives a panel with ERROR."""
    chosen = station.recipes.get(given.recipe or recipes.DEFAULT)
    if chosen is None:
        known = ", ".join(station.recipes)
        raise HTTPException(400, f"there is no recipe {given.recipe!r}; use {known}")
    labels = {"part_id": given.part_id or None, "lot": given.lot or None}
    part = Pass(**labels, origin="upload", started_at=datetime.now(UTC))
    _check_size(station, size := int(request.headers.get("content-length", 0)), size)
    folder, turns = station.config.data_dir, request.app.state.upload_turns
    with refusing(), tempfile.NamedTemporaryFile(prefix=UPLOAD_PREFIX, dir=folder) as file:
        large = await _receive(chunks := request.stream(), file, station, LARGE_BYTES)
        async with turns.large if large else nullcontext():
            await _receive(chunks, file, station)
            async with turns.inspection:
                arguments = Path(file.name), chosen, part, given.bit_depth
                return await anyio.to_thread.run_sync(station.inspect_upload, *arguments)


async def _receive(
    chunks: AsyncIterator[bytes], file: IO[bytes], station: Station, until_bytes: float = math.inf
) -> bool:
    """Whether it stopped at `until_bytes`."""

    def write(chunk: bytes) -> None:
        _check_size(station, file.tell() + len(chunk), len(chunk))
        file.write(chunk)
        file.flush()

    async for chunk in chunks:
        await anyio.to_thread.run_sync(write, chunk)
        if file.tell() > until_bytes:
            return True
    return False


def _check_size(station: Station, total_bytes: int, unwritten_bytes: int) -> None:
    if total_bytes > (limit_mb := station.config.max_upload_mb) << 20:
        raise HTTPException(413, f"the upload is larger than the limit of {limit_mb} MiB")
    free_bytes = shutil.disk_usage(station.config.data_dir).free
    if free_bytes - unwritten_bytes < station.evidence.reserve_bytes:
        raise HTTPException(507, "the upload would take disk space that the line's records need")
