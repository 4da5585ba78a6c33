"""What people say of panels and defects. It stands beside the machine's verdict, and only grows."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Field
from sqlalchemy import Connection, delete, func, insert, select

from inspection.records import InputError, Record
from inspection.results import Verdict
from service.panels import Panel
from service.store.database import Database
from service.store.search import LARGEST_ID
from service.store.signatures import Author, Remark, dated, stamped
from service.store.tables import decisions, marks, unreviewed

Label = Literal["real", "false", "dust"]
Queued = Literal["REVIEW", "NG", "OK"]

DECISION = "(SELECT verdict FROM decisions WHERE panel_id = panels.id ORDER BY id DESC LIMIT 1)"
"""SQL for the decision that stands on a row of `panels`."""


class NewMark(Record):
    defect: int = Field(ge=0, strict=True, description="Counts the panel's `defects` from 0.")
    label: Label = Field(description="`dust` can be wiped off.")
    author: Author


class Mark(NewMark):
    at: datetime


class NewDecision(Record):
    verdict: Literal["OK", "NG"]
    reason: Remark = Field("", description="Needed unless the verdict is the machine's.")
    author: Author


class Decision(NewDecision):
    at: datetime


class Review(Record):
    marks: tuple[Mark, ...] = Field(description="Oldest first. A defect's last one stands.")
    decisions: tuple[Decision, ...] = Field(description="Oldest first. The last one stands.")

    @property
    def labels(self) -> dict[int, Label]:
        return {mark.defect: mark.label for mark in self.marks}


class QueueSearch(Record):
    verdict: Queued | None = None
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$", description="A page's `next`.")


def review_of(database: Database, panel_id: int) -> Review:
    with database.reading() as connection:
        rows = {
            table.name: [
                dated(row, "id", "panel_id")
                for row in connection.execute(
                    select(table).where(table.c.panel_id == panel_id).order_by(table.c.id)
                ).mappings()
            ]
            for table in (marks, decisions)
        }
    return Review.model_validate(rows)


def add_mark(database: Database, panel: Panel, mark: NewMark) -> None:
    if mark.defect >= len(panel.defects):
        raise InputError(f"panel {panel.id} has no defect {mark.defect}")
    with database.writing() as connection:
        connection.execute(insert(marks), stamped(panel_id=panel.id, **dict(mark)))


def add_decision(database: Database, panel: Panel, decision: NewDecision) -> None:
    """It takes the panel out of the queue."""
    if decision.verdict == Verdict.OK and not panel.inspected:
        raise InputError(f"panel {panel.id} was not fully inspected, so it cannot be OK: rescan it")
    if decision.verdict == Verdict.OK and panel.origin == "golden":
        raise InputError(f"panel {panel.id} was taken for a golden plate, so it cannot be OK")
    if decision.verdict != panel.verdict and not decision.reason:
        raise InputError(f"give a reason for overriding {panel.verdict} with {decision.verdict}")
    queued = (unreviewed.c.verdict == panel.verdict.value) & (unreviewed.c.id == panel.id)
    with database.writing() as connection:
        connection.execute(insert(decisions), stamped(panel_id=panel.id, **dict(decision)))
        connection.execute(delete(unreviewed).where(queued))


def queue(connection: Connection, search: QueueSearch) -> list[int]:
    """IDs of panels with no decision, newest first: one more than the limit, if there are more."""
    runs = (
        f"SELECT id FROM unreviewed WHERE verdict = '{verdict}' AND id < :before"
        for verdict in get_args(Queued)
        if search.verdict in (None, verdict)
    )
    values = {"before": int(search.cursor or LARGEST_ID), "limit": search.limit + 1}
    query = f"{' UNION ALL '.join(runs)} ORDER BY id DESC LIMIT :limit"
    return list(connection.exec_driver_sql(query, values).scalars())


def waiting(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(unreviewed.c.verdict, func.count()).group_by("verdict"))
    return dict.fromkeys(get_args(Queued), 0) | dict(counts.tuples().all())
