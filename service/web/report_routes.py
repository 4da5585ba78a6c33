"""Yield, the Pareto, the heat map, and exports."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import Field

from service.shifts import Period, Shifts, Unit
from service.store import reports
from service.store.heat_map import HeatMap, MapScope, heat_map
from service.store.reports import Pareto, ParetoScope, Scope, YieldReport
from service.store.search import Filters
from service.store.spreadsheet import Sheet, export
from service.store.tables import microseconds, moment
from service.web.access import TheStation, may_read
from service.web.exports import exporting, paced
from service.web.refusals import refusals

MOST_GROUPS = 2500
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)

router = APIRouter(prefix="/api/v1", dependencies=[Depends(may_read)], responses=refusals(401))


class YieldScope(Scope):
    by: Literal["hour", "shift", "day", "lot"] = Field("hour", description="What one item is.")


class _Csv(StreamingResponse):
    media_type = "text/csv"


@router.get("/yield", responses=refusals(400))
def get_yield(station: TheStation, scope: Annotated[YieldScope, Query()]) -> YieldReport:
    """First-pass yield. With no `since`: by lot, of all time; else the periods of the last 24 h."""
    with station.database.reading() as connection:
        if scope.by == "lot":
            return reports.yield_by_lot(connection, scope, MOST_GROUPS)
        periods = _periods(station.config.shifts, scope.by, scope)
        return reports.yield_by_period(connection, scope, periods)


@router.get("/pareto")
def get_pareto(station: TheStation, scope: Annotated[ParetoScope, Query()]) -> Pareto:
    """Kinds of defects and anomalies, the most frequent first."""
    with station.database.reading() as connection:
        return reports.pareto(connection, scope)


@router.get("/heat-map")
def get_heat_map(station: TheStation, scope: Annotated[MapScope, Query()]) -> HeatMap:
    """Where defects and anomalies lie, on a grid over each panel's inspected region."""
    with station.database.reading() as connection:
        return heat_map(connection, scope)


@router.get(
    "/export/{sheet}.csv",
    response_class=_Csv,
    dependencies=[exporting],
    responses=refusals(429),
)
async def get_csv(station: TheStation, sheet: Sheet, filters: Annotated[Filters, Query()]) -> _Csv:
    """One row for each panel, or for each defect. Newest first."""
    pieces = export(station.database, sheet, filters, station.config.shifts.zone)
    headers = {"Content-Disposition": f'attachment; filename="{sheet}.csv"'}
    return _Csv(paced(pieces, station), headers=headers)


def _periods(shifts: Shifts, unit: Unit, scope: Scope) -> list[Period]:
    """A time that the user gave cuts its period; one that is left out does not."""
    since, until = (moment(min(edge, microseconds(_LATEST))) for edge in scope.edges_us)
    end = until if scope.until else datetime.now(UTC)
    start = since if scope.since else end - timedelta(days=1)
    begun = takewhile(lambda period: max(period.since, since) < end, shifts.periods(unit, start))
    periods = list(islice(begun, MOST_GROUPS + 1))
    if len(periods) > MOST_GROUPS:
        raise HTTPException(400, f"that is more than {MOST_GROUPS} {unit}s; ask for a shorter time")
    return [Period(p.name, max(p.since, since), min(p.until, until)) for p in periods]
