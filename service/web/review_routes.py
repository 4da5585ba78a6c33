"""The review queue, marks and decisions, and the data set that comes of them."""

import json
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from service.store import reviews
from service.store.data_set import export_data_set
from service.store.reviews import NewDecision, NewMark, QueueSearch, Review
from service.store.summaries import SummaryPage, summaries_of
from service.web.access import TheStation
from service.web.exports import exporting, paced
from service.web.json_bodies import changing, json_router
from service.web.panel_routes import ThePanel
from service.web.refusals import refusals, refusing

router = json_router()


class Queue(SummaryPage):
    waiting: dict[str, int] = Field(description="All that wait, by verdict.")


class _Zip(StreamingResponse):
    media_type = "application/zip"


@router.get("/review-queue", response_model=Queue)
def get_queue(station: TheStation, search: Annotated[QueueSearch, Query()]) -> Response:
    """REVIEW and NG panels and a sample of OK ones that have no decision, newest first."""
    with station.database.reading() as connection:
        items, cursor = summaries_of(connection, reviews.queue(connection, search), search.limit)
        rest = json.dumps({"next": cursor, "waiting": reviews.waiting(connection)}).encode()
    return Response(
        b'{"items":[%s],%s' % (b",".join(items), rest[1:]), media_type="application/json"
    )


@router.get("/panels/{id}/review", responses=refusals(404))
def get_review(station: TheStation, panel: ThePanel) -> Review:
    return reviews.review_of(station.database, panel.id)


@router.post("/panels/{id}/marks", dependencies=changing, responses=refusals(400, 404, 413, 503))
def mark(station: TheStation, panel: ThePanel, given: NewMark) -> Review:
    """Say what one defect is. Earlier marks stay on record."""
    with refusing():
        reviews.add_mark(station.database, panel, given)
    return reviews.review_of(station.database, panel.id)


@router.post(
    "/panels/{id}/decisions", dependencies=changing, responses=refusals(400, 404, 413, 503)
)
def decide(station: TheStation, panel: ThePanel, given: NewDecision) -> Review:
    """Confirm or override a verdict. The panel's own record does not change."""
    with refusing():
        reviews.add_decision(station.database, panel, given)
    return reviews.review_of(station.database, panel.id)


@router.get(
    "/export/reviewed.zip", response_class=_Zip, dependencies=[exporting], responses=refusals(429)
)
async def get_data_set(station: TheStation) -> _Zip:
    """The crops of marked defects, with COCO labels."""
    pieces = export_data_set(station.database, station.evidence.crop)
    headers = {"Content-Disposition": 'attachment; filename="reviewed.zip"'}
    return _Zip(paced(pieces, station), headers=headers)
