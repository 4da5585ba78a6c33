"""Reading panels and their pictures. Records go out as they were stored, without being parsed."""

import json
from collections.abc import Iterable
from pathlib import Path as FilePath
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response

from service.panels import Page, Panel
from service.store.search import LARGEST_ID, Search
from service.store.summaries import SummaryPage, summaries
from service.web.access import TheStation, may_read
from service.web.refusals import refusals

router = APIRouter(prefix="/api/v1", dependencies=[Depends(may_read)], responses=refusals(401))
_Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]


def _panel(station: TheStation, id: _Id) -> Panel:
    if panel := station.database.get(id):
        return panel
    raise HTTPException(404, f"there is no panel {id}")


ThePanel = Annotated[Panel, Depends(_panel)]


def _picture_of(media_type: str) -> dict[str, Any]:
    responses = refusals(404)
    responses[200] = {"content": {media_type: {}}}
    return {"response_class": Response, "responses": responses}


@router.get("/panels", response_model=Page)
def list_panels(station: TheStation, search: Annotated[Search, Query()]) -> Response:
    """Panels, newest first. A page of very large ones holds fewer than `limit`."""
    items, cursor = station.database.page(search)
    return _page((item.json for item in items), cursor)


@router.get("/summaries", response_model=SummaryPage)
def list_summaries(station: TheStation, search: Annotated[Search, Query()]) -> Response:
    """The same panels in brief."""
    return _page(*summaries(station.database, search))


@router.get("/panels/{id}", response_model=Panel, responses=refusals(404))
def get_panel(station: TheStation, id: _Id) -> Response:
    if stored := station.database.stored(id):
        return Response(stored.json, media_type="application/json")
    raise HTTPException(404, f"there is no panel {id}")


@router.get("/panels/{id}/thumbnail", **_picture_of("image/jpeg"))
def get_thumbnail(station: TheStation, id: _Id) -> Response:
    """The region that `coverage.region_xyxy` names."""
    return _picture(station.evidence.thumbnail(id), "image/jpeg")


@router.get("/panels/{id}/defects/{index}/crop", **_picture_of("image/png"))
def get_crop(station: TheStation, id: _Id, index: _Id) -> Response:
    """A defect at full resolution. `index` counts the panel's `defects` from 0."""
    return _picture(station.evidence.crop(id, index), "image/png")


def _page(items: Iterable[bytes], cursor: str | None) -> Response:
    body = b'{"items":[%s],"next":%s}' % (b",".join(items), json.dumps(cursor).encode())
    return Response(body, media_type="application/json")


def _picture(path: FilePath, media_type: str) -> Response:
    try:  # Read at once: the disk budget may delete it at any moment.
        return Response(path.read_bytes(), media_type=media_type)
    except FileNotFoundError:
        raise HTTPException(404, "there is no such picture") from None
