"""Panels in brief, for tables. SQLite takes the fields out of each record, and holds no GIL."""

import json
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection

from inspection.grounds import Ground
from inspection.records import Record
from inspection.results import Fault, Verdict
from service.panels import Pass
from service.store.database import Database
from service.store.reviews import DECISION
from service.store.search import Search, find


class Summary(Pass):
    id: int
    attempt: int
    verdict: Verdict
    finished_at: datetime
    seconds: float
    reason: str | None = Field(description="The first of the panel's reasons.")
    ground: Ground | None = Field(description="The first of its grounds.")
    fault: Fault | None = Field(description="The first of its faults.")
    decision: Verdict | None = Field(description="A reviewer's last, beside the verdict.")
    defect_count: int
    anomaly_count: int
    recipe: str
    model: str
    simulated_camera: bool
    simulated_model: bool


class SummaryPage(Record):
    items: tuple[Summary, ...]
    next: str | None = Field(description="The cursor of the next page, or null after the last.")


def _field(path: str) -> str:
    return f"json_extract(record, '$.{path}')"


_FIELDS = (
    {name: name for name in ("id", "part_id", "lot", "origin", "attempt", "verdict")}
    | {name: _field(name) for name in ("sequence", "started_at", "finished_at", "seconds")}
    | {name: _field(f"provenance.{name}") for name in ("recipe", "model")}
    | {
        name: f"json(iif({_field(f'provenance.{name}')}, 'true', 'false'))"
        for name in ("simulated_camera", "simulated_model")
    }
    | {
        "reason": _field("reasons[0]"),
        "ground": f"json({_field('grounds[0]')})",
        "fault": f"json({_field('faults[0]')})",
        "decision": DECISION,
        "defect_count": "json_array_length(record, '$.defects')",
        "anomaly_count": "json_array_length(record, '$.anomalies')",
    }
)
_OBJECT = ", ".join(f"'{name}', {value}" for name, value in _FIELDS.items())
_QUERY = f"""SELECT CAST(json_object({_OBJECT}) AS BLOB) FROM panels
    WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC"""


def summaries(database: Database, search: Search) -> tuple[list[bytes], str | None]:
    """Each `Summary` as JSON, newest first, and the next page's cursor."""
    with database.reading() as connection:
        return summaries_of(connection, find(connection, search), search.limit)


def summaries_of(
    connection: Connection, ids: list[int], limit: int
) -> tuple[list[bytes], str | None]:
    """Of the first `limit` of `ids`, which descend."""
    rows = connection.exec_driver_sql(_QUERY, (json.dumps(ids[:limit]),))
    return list(rows.scalars().all()), str(ids[limit - 1]) if len(ids) > limit else None
