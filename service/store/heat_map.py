"""Where on the plate defects fall."""

from pydantic import Field
from sqlalchemy import Connection

from inspection.records import Record
from service.store.reports import Scope
from service.store.tables import MAP_COLUMNS, MAP_ROWS


class MapScope(Scope):
    kind: str | None = Field(None, min_length=1)
    recipe: str | None = Field(None, min_length=1, description="So that products are not mixed.")


class Cell(Record):
    column: int = Field(description="Across the sensor, from 0.")
    row: int = Field(description="Along the travel, from the leading edge.")
    found: int = Field(description="Defects and anomalies whose centre lies here.")
    panels: int = Field(description="Panels with at least one.")


class HeatMap(Record):
    columns: int = MAP_COLUMNS
    rows: int = MAP_ROWS
    cells: tuple[Cell, ...] = Field(description="Empty ones are left out.")


def heat_map(connection: Connection, scope: MapScope) -> HeatMap:
    """Of first attempts: a rescan would show the same defects again."""
    given = {name: getattr(scope, name) for name in ("origin", "lot", "kind", "recipe")}
    chosen = " AND ".join(f"{name} = :{name}" for name, value in given.items() if value)
    since, until = scope.edges_us
    rows = connection.exec_driver_sql(
        f"""SELECT cell, sum(found), count(DISTINCT id) FROM places
        WHERE {chosen} AND started_us >= :since AND started_us < :until GROUP BY cell""",
        given | {"since": since, "until": until},
    )
    cells = (
        Cell(column=cell % MAP_COLUMNS, row=cell // MAP_COLUMNS, found=found, panels=panels)
        for cell, found, panels in rows
    )
    return HeatMap(cells=tuple(cells))
