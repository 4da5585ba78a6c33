"""The software trigger."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query

from camera.feed import SourceDownError
from inspection.records import Record
from service.web.access import TheStation, may_change
from service.web.panel_routes import Refusal

router = APIRouter(prefix="/api/v1/trigger", dependencies=[Depends(may_change)])


class Triggered(Record):
    part_id: str | None


@router.post("", status_code=202, responses={code: {"model": Refusal} for code in (401, 409, 503)})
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
