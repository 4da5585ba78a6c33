"""Panel records in SQLite. A record is on disk when `add` returns."""

import json
import sqlite3
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
from pydantic import Field
from sqlalchemy import URL, Connection, create_engine, event, insert, select
from sqlalchemy.exc import DBAPIError

from inspection.records import InputError, Record
from inspection.results import Verdict
from service.panels import NewPanel, Origin, Page, Panel
from service.store.tables import panels

LARGEST_ID = (1 << 63) - 1


class StoreError(RuntimeError):
    """A record could not be written."""


class Search(Record):
    part_id: str | None = None
    lot: str | None = None
    verdict: Verdict | None = None
    origin: Origin | None = None
    since: datetime | None = Field(None, description="Started at or after. UTC if it has no zone.")
    until: datetime | None = Field(None, description="Started before. UTC if it has no zone.")
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$", description="A page's `next`.")


class Database:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.engine = create_engine(URL.create("sqlite", database=str(path)))
        self._writing = threading.Lock()
        event.listen(self.engine, "connect", _make_durable)
        event.listen(self.engine, "begin", _begin)
        settings = alembic.config.Config()
        migrations = Path(__file__).with_name("migrations")
        settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
        try:
            with self.engine.begin() as connection:
                settings.attributes["connection"] = connection
                alembic.command.upgrade(settings, "head")
        except alembic.util.CommandError as error:
            raise InputError(f"{path} was written by a later release: {error}") from error
        except DBAPIError as error:
            raise InputError(f"{path} cannot be opened: {error.orig}") from error

    def add(self, panel: NewPanel) -> Panel:
        row = insert(panels).values(
            part_id=panel.part_id,
            lot=panel.lot,
            origin=panel.origin,
            verdict=panel.verdict.value,
            started_us=_microseconds(panel.started_at),
            record=panel.model_dump_json(),
        )
        try:
            with self._writing, self.engine.begin() as connection:
                panel_id = connection.execute(row.returning(panels.c.id)).scalar_one()
        except DBAPIError as error:
            raise StoreError(f"the record could not be stored: {error.orig}") from error
        return Panel(id=panel_id, **dict(panel))

    def get(self, panel_id: int) -> Panel | None:
        with self.engine.connect() as connection:
            record = connection.scalar(select(panels.c.record).where(panels.c.id == panel_id))
        return None if record is None else _panel(panel_id, record)

    def search(self, search: Search) -> Page:
        """Newest first."""
        query = select(panels.c.id, panels.c.record).order_by(panels.c.id.desc())
        for name in ("part_id", "lot", "verdict", "origin"):
            if (value := getattr(search, name)) is not None:
                query = query.where(panels.c[name] == str(value))
        if search.since:
            query = query.where(panels.c.started_us >= _microseconds(search.since))
        if search.until:
            query = query.where(panels.c.started_us < _microseconds(search.until))
        if search.cursor:
            query = query.where(panels.c.id < int(search.cursor))
        with self.engine.connect() as connection:
            rows = connection.execute(query.limit(search.limit + 1)).all()
        items = tuple(_panel(*row) for row in rows[: search.limit])
        return Page(items=items, next=str(items[-1].id) if len(rows) > search.limit else None)

    def close(self) -> None:
        self.engine.dispose()


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Else sqlite3 would run a migration's DDL outside BEGIN.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN")


def _panel(panel_id: int, record: str) -> Panel:
    return Panel(id=panel_id, **json.loads(record))


def _microseconds(time: datetime) -> int:
    aware = time if time.tzinfo else time.replace(tzinfo=UTC)
    return (aware - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
