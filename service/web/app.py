"""The web application."""

from collections import Counter
from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Scope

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
from service.web.refusals import refusals
from service.web.station_state import Readiness, StationState, state_of

_CONSOLE = Path(__file__).with_name("console")
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",  # Or a browser would mix the modules of two releases.
}

router = APIRouter()


class _ConsoleFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_PAGE_HEADERS)
        return response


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


@router.get("/", include_in_schema=False)
async def console() -> FileResponse:
    return FileResponse(_CONSOLE / "index.html", headers=_PAGE_HEADERS)


def create_app(station: Station) -> FastAPI:
    # The interactive API pages load their scripts from the internet, so they are not served.
    app = FastAPI(
        title="linescan-aoi", version=version("linescan-aoi"), docs_url=None, redoc_url=None
    )
    app.state.station = station
    app.state.running = Counter()
    app.state.upload_turn = anyio.Semaphore(upload_routes.UPLOADS_AT_ONCE)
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
    app.mount("/console", _ConsoleFiles(directory=_CONSOLE))
    return app
