"""Announcing a part to the line, and the software trigger."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import Field

from camera.feed import SourceDownError
from inspection.records import Record
from service.line.handshake import Announcement
from service.panels import Panel
from service.store.database import StoreError
from service.web.access import TheStation, may_change
from service.web.refusals import refusals

router = APIRouter(
    prefix="/api/v1", dependencies=[Depends(may_change)], responses=refusals(401, 409, 503)
)


class Part(Record):
    part_id: str = Field(min_length=1, max_length=256)
    lot: str | None = Field(None, max_length=256)
    sequence: int | None = Field(None, ge=0, lt=1 << 32, description="Kept with the record.")
    recipe_number: int | None = Field(
        None, ge=0, le=65535, description="Changes the line's recipe, from this part on."
    )


class Triggered(Record):
    part_id: str | None


@router.post("/parts")
def announce(station: TheStation, part: Annotated[Part, Query()]) -> Panel:
    """Announce a part, and wait for its verdict. A part that cannot be scanned gets ERROR."""
    if station.handshake is None:
        raise HTTPException(409, "this station has no camera")
    given = Announcement(part.part_id, part.lot or None, part.sequence, part.recipe_number)
    try:
        return station.handshake.announce(given).verdict.result()
    except StoreError as error:
        raise HTTPException(503, str(error)) from error


@router.post("/trigger", status_code=202)
def trigger(
    station: TheStation, part_id: Annotated[str | None, Query(max_length=256)] = None
) -> Triggered:
    """Scan a panel now. Its verdict is listed under `part_id`. A refused trigger is not kept."""
    try:
        refusal = station.trigger(part_id or None)
    except SourceDownError as error:
        raise HTTPException(503, str(error)) from error
    if refusal:
        raise HTTPException(409, refusal)
    return Triggered(part_id=part_id or None)


@router.post("/path-clear", status_code=204)
def path_clear(station: TheStation) -> None:
    """Say that the next plate to reach the camera is the next announced part's."""
    if station.handshake is None:
        raise HTTPException(409, "this station has no camera")
    station.handshake.path_clear()
