"""Finds panels. Any mix of filters reads one index in order, and stops when it has enough."""

import re
from datetime import datetime
from itertools import product
from typing import Any, get_args

from pydantic import Field, field_validator
from sqlalchemy import Connection

from inspection.records import Record
from inspection.results import Verdict
from service.panels import Origin
from service.store.tables import QUARTER_US, microseconds

LARGEST_ID = (1 << 63) - 1


class Span(Record):
    since: datetime | None = Field(None, description="Started at or after. UTC if it has no zone.")
    until: datetime | None = Field(None, description="Started before. UTC if it has no zone.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _not_a_number(cls, time: object) -> object:
        # pydantic would read 20270102 as seconds since 1970, and the filter would pass everything.
        if isinstance(time, str) and not re.match(r"[0-9]{4}-", time):
            raise ValueError("write a time like 2027-01-02T08:00:00Z")
        return time


class Filters(Span):
    part_id: str | None = None
    lot: str | None = None
    verdict: Verdict | None = None
    origin: Origin | None = None
    kind: str | None = Field(None, description="Has a defect or an anomaly of this kind.")


class Search(Filters):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$", description="A page's `next`.")


def find(connection: Connection, search: Search) -> list[int]:
    """IDs, newest first: one more than the limit, if there are more."""
    values: dict[str, Any] = dict(search) | {
        "since": microseconds(search.since) if search.since else -LARGEST_ID,
        "until": microseconds(search.until) if search.until else LARGEST_ID,
        "first": 0,
        "last": int(search.cursor or LARGEST_ID) - 1,
    }
    if (search.since or search.until) and search.part_id is None:
        # IDs follow time only roughly: uploads take a while, and clocks get set back.
        first, last = connection.exec_driver_sql(
            "SELECT min(first_id), max(last_id) FROM panel_tallies WHERE quarter BETWEEN ? AND ?",
            (values["since"] // QUARTER_US, max(values["until"] // QUARTER_US, 0)),
        ).one()
        values |= {"first": first or 0, "last": min(last or 0, values["last"])}
    return list(connection.exec_driver_sql(_query(search), values).scalars())


def _query(search: Search) -> str:
    """The index is named, because the planner has no statistics to choose by."""
    terms = ["id BETWEEN :first AND :last AND started_us >= :since AND started_us < :until"]
    terms += [
        f"{name} = :{name}"
        for name in ("part_id", "lot", "origin", "verdict")
        if getattr(search, name) is not None
    ]
    if search.part_id is not None:
        source = "panels INDEXED BY panels_of_part"
        if search.kind is not None:
            terms.append("EXISTS (SELECT 1 FROM findings WHERE id = panels.id AND kind = :kind)")
    elif search.kind is not None:
        source = "findings INDEXED BY findings_of_kind"
        terms.append("kind = :kind")
    else:
        source = f"panels INDEXED BY panels_of_{'verdict' if search.lot is None else 'lot'}"
    # These indexes hold a run of IDs for each origin and verdict; SQLite merges the runs.
    choices = [
        [f"{name} = '{value}'" for value in values]
        for name, values in (("origin", get_args(Origin)), ("verdict", Verdict))
        if search.part_id is None and getattr(search, name) is None
    ]
    runs = (
        f"SELECT id FROM {source} WHERE {' AND '.join((*terms, *choice))}"
        for choice in product(*choices)
    )
    return f"{' UNION ALL '.join(runs)} ORDER BY id DESC LIMIT :limit + 1"
