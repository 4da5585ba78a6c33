"""Reading panels, and uploading an image for inspection."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path as FilePath
from typing import IO, Annotated, Any

import anyio
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.requests import ClientDisconnect

from inspection.records import InputError, Record
from service import recipes
from service.config import UPLOAD_PREFIX
from service.panels import Page, Panel, Pass
from service.store.database import StoreError
from service.store.search import LARGEST_ID, Search
from service.web.access import TheStation, may_change, may_read

UPLOADS_AT_ONCE = 2
UPLOADS_WAITING = 32
UPLOAD_SILENCE_S = 30


class Refusal(Record):
    detail: str


class Upload(Record):
    part_id: str | None = Field(None, max_length=256)
    lot: str | None = Field(None, max_length=256)
    recipe: str = recipes.DEFAULT
    bit_depth: int | None = Field(None, ge=9, le=16)


def _refusals(*codes: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Refusal} for code in codes}


def _picture_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}} | _refusals(404)


router = APIRouter(
    prefix="/api/v1/panels", dependencies=[Depends(may_read)], responses=_refusals(401)
)
_Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.get("")
def list_panels(station: TheStation, search: Annotated[Search, Query()]) -> Page:
    """Panels, newest first."""
    return station.database.search(search)


@router.get("/{id}", responses=_refusals(404))
def get_panel(station: TheStation, id: _Id) -> Panel:
    if panel := station.database.get(id):
        return panel
    raise HTTPException(404, f"there is no panel {id}")


@router.get("/{id}/thumbnail", response_class=FileResponse, responses=_picture_of("image/jpeg"))
def get_thumbnail(station: TheStation, id: _Id) -> FileResponse:
    """The region that `coverage.region_xyxy` names."""
    return _picture(station.evidence.thumbnail(id))


@router.get(
    "/{id}/defects/{index}/crop", response_class=FileResponse, responses=_picture_of("image/png")
)
def get_crop(station: TheStation, id: _Id, index: _Id) -> FileResponse:
    """A defect at full resolution. `index` counts the panel's `defects` from 0."""
    return _picture(station.evidence.crop(id, index))


@router.post(
    "",
    dependencies=[Depends(may_change)],
    responses=_refusals(400, 408, 413, 429, 503),
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def upload(request: Request, station: TheStation, given: Annotated[Upload, Query()]) -> Panel:
    """Inspect the body, an image file's bytes. One that cannot be read gives a panel with ERROR."""
    chosen = station.recipes.get(given.recipe or recipes.DEFAULT)
    if chosen is None:
        known = ", ".join(station.recipes)
        raise HTTPException(400, f"there is no recipe {given.recipe!r}; use {known}")
    labels = {"part_id": given.part_id or None, "lot": given.lot or None}
    part = Pass(**labels, origin="upload", started_at=datetime.now(UTC))
    state = request.app.state
    if state.uploads >= UPLOADS_WAITING:
        raise HTTPException(429, f"{UPLOADS_WAITING} uploads are waiting", {"Retry-After": "5"})
    state.uploads += 1
    try:
        async with state.upload_turn:
            with tempfile.NamedTemporaryFile(
                prefix=UPLOAD_PREFIX, dir=station.config.data_dir
            ) as file:
                await _receive(request, file, station.config.max_upload_mb)
                arguments = FilePath(file.name), chosen, part, given.bit_depth
                return await anyio.to_thread.run_sync(station.inspect_upload, *arguments)
    except InputError as error:
        raise HTTPException(400, str(error)) from error
    except (StoreError, OSError) as error:
        raise HTTPException(503, str(error)) from error
    finally:
        state.uploads -= 1


async def _receive(request: Request, file: IO[bytes], limit_mb: int) -> None:
    too_large = HTTPException(413, f"the upload is larger than the limit of {limit_mb} MiB")
    if int(request.headers.get("content-length", 0)) > limit_mb << 20:
        raise too_large
    try:
        with anyio.fail_after(UPLOAD_SILENCE_S) as silence:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limit_mb << 20:
                    raise too_large
                file.write(chunk)
                silence.deadline = anyio.current_time() + UPLOAD_SILENCE_S
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "the upload stopped before its end") from error
    file.flush()


def _picture(path: FilePath) -> FileResponse:
    if not path.is_file():
        raise HTTPException(404, "there is no such picture")
    return FileResponse(path)
