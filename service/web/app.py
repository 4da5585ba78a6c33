"""The web application."""

from collections import Counter
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from inspection.records import Record
from service.station import Station
from service.web import (
    event_routes,
    panel_routes,
    proof_routes,
    recipe_routes,
    report_routes,
    review_routes,
    trigger_routes,
    upload_routes,
)
from service.web.access import OnlyHosts, TheStation, may_change, may_read
from service.web.console_files import add_console
from service.web.refusals import refusals
from service.web.station_state import Readiness, StationState, state_of

router = APIRouter()


class Liveness(Record):
    alive: bool


@router.get("/healthz")
async def alive() -> Liveness:
    return Liveness(alive=True)


@router.get("/readyz", responses={503: {"model": Readiness}})
async def ready(station: TheStation, response: Response) -> Readiness:
    """Whether a plate can be judged now."""
    problems = tuple(station.problems)
    response.status_code = 503 if problems else 200
    return Readiness(ready=not problems, problems=problems)


@router.get("/api/v1/station", dependencies=[Depends(may_read)], responses=refusals(401))
async def state(station: TheStation) -> StationState:
    return state_of(station)


@router.get(
    "/api/v1/access", status_code=204, dependencies=[Depends(may_change)], responses=refusals(401)
)
async def access() -> None:
    """Whether the token is right."""


@router.get(
    "/metrics",
    dependencies=[Depends(may_read)],
    responses=refusals(401),
    response_class=PlainTextResponse,
)
def metrics(station: TheStation) -> Response:
    return Response(generate_latest(station.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def create_app(station: Station) -> FastAPI:
    # The interactive API pages load their scripts from the internet, so they are not served.
    app = FastAPI(
        title="linescan-aoi", version=version("linescan-aoi"), docs_url=None, redoc_url=None
    )
    app.state.station = station
    app.state.running = Counter()
    app.state.upload_turns = upload_routes.Turns()
    app.include_router(router)
    for routes in (
        proof_routes,
        recipe_routes,
        review_routes,
        panel_routes,
        upload_routes,
        report_routes,
        event_routes,
        trigger_routes,
    ):
        app.include_router(routes.router)
    if station.config.allowed_hosts:
        app.add_middleware(OnlyHosts, names=station.config.allowed_hosts)
    add_console(app)
    return app
