"""The web application."""

from importlib.metadata import version
from pathlib import Path

import anyio
from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from inspection.records import Record
from inspection.results import Provenance
from service.station import Station
from service.web import panel_routes, trigger_routes
from service.web.access import TheStation, may_read

_CONSOLE = Path(__file__).with_name("console")
_PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"

router = APIRouter()


class Liveness(Record):
    alive: bool


class Readiness(Record):
    ready: bool
    problems: tuple[str, ...]


class StationState(Readiness):
    alarms: tuple[str, ...]
    budget_s: float
    line: Provenance


@router.get("/healthz")
async def alive() -> Liveness:
    return Liveness(alive=True)


@router.get("/readyz", responses={503: {"model": Readiness}})
async def ready(station: TheStation, response: Response) -> Readiness:
    """Whether a plate can be judged now."""
    problems = tuple(station.problems)
    response.status_code = 503 if problems else 200
    return Readiness(ready=not problems, problems=problems)


@router.get("/api/v1/station", dependencies=[Depends(may_read)])
async def state(station: TheStation) -> StationState:
    problems = tuple(station.problems)
    return StationState(
        ready=not problems,
        problems=problems,
        alarms=station.alarms,
        budget_s=station.config.budget_s,
        line=station.provenance,
    )


@router.get("/metrics", dependencies=[Depends(may_read)], response_class=PlainTextResponse)
def metrics(station: TheStation) -> Response:
    return Response(generate_latest(station.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def console() -> FileResponse:
    return FileResponse(_CONSOLE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})


def create_app(station: Station) -> FastAPI:
    # The interactive API pages load their scripts from the internet, so they are not served.
    app = FastAPI(
        title="linescan-aoi", version=version("linescan-aoi"), docs_url=None, redoc_url=None
    )
    app.state.station = station
    app.state.uploads = 0
    app.state.upload_turn = anyio.Semaphore(panel_routes.UPLOADS_AT_ONCE)
    app.include_router(router)
    app.include_router(panel_routes.router)
    app.include_router(trigger_routes.router)
    app.mount("/console", StaticFiles(directory=_CONSOLE))
    return app
