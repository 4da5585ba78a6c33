"""Panel records in SQLite. A record is on disk when `add` returns."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import alembic.command
import alembic.config
import alembic.util
from alembic.runtime.migration import MigrationContext
from pydantic_core import to_json
from sqlalchemy import URL, Connection, Engine, create_engine, delete, event, func, insert, select
from sqlalchemy.exc import DBAPIError

from inspection.records import InputError
from inspection.results import Verdict
from service.panels import NewPanel, Origin, Page, Panel
from service.store import tallies
from service.store.search import Search, find
from service.store.tables import microseconds, panels, tickets

FORMAT = "2"
PAGE_BYTES = 4 << 20
"""A page ends early once it holds this much: one panel can have thousands of defects."""

_STORED = "SELECT id, attempt, CAST(record AS BLOB) FROM panels"
_LAST_ATTEMPT = """SELECT attempt FROM panels INDEXED BY panels_of_part
    WHERE part_id = nullif(:part_id, '') AND lot IS :lot AND origin = :origin
    ORDER BY id DESC LIMIT 1"""
_DEFAULTS = {
    b'"%s":' % name.encode(): to_json(field.get_default(call_default_factory=True))
    for name, field in NewPanel.model_fields.items()
    if not field.is_required()
}


class StoreError(RuntimeError):
    """A record could not be written."""


class EarlierFormatError(InputError):
    """A database that a station would upgrade at its start."""


class Stored(NamedTuple):
    """A panel as JSON, which can be sent on without being parsed."""

    id: int
    json: bytes

    def panel(self) -> Panel:
        return Panel.model_validate_json(self.json)


class Database:
    """Any thread may use it. Readers never hold up a writer."""

    def __init__(self, path: Path) -> None:
        # With no limit on connections, a verdict never waits for one that a reader holds.
        self.engine = create_engine(URL.create("sqlite", database=str(path)), max_overflow=-1)
        self._writing = threading.RLock()
        event.listen(self.engine, "connect", _make_durable)
        settings = alembic.config.Config()
        migrations = Path(__file__).with_name("migrations")
        settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
        try:
            with self.writing() as connection:
                settings.attributes["connection"] = connection
                alembic.command.upgrade(settings, FORMAT)
                tallies.catch_up(connection)
                self.last_id: int = connection.scalar(select(func.max(panels.c.id))) or 0
                """Of the newest panel on disk, or 0."""
        except alembic.util.CommandError as error:
            raise InputError(f"{path} was written by a later release: {error}") from error
        except StoreError as error:
            cause = error.__cause__
            assert isinstance(cause, DBAPIError)
            raise InputError(f"{path} cannot be opened: {cause.orig}") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends. Raises StoreError."""
        try:
            with self._writing, self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except DBAPIError as error:
            raise StoreError(f"the record could not be stored: {error.orig}") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot. Keep it short: the write-ahead log grows while it lasts."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def begin(self, record: NewPanel) -> int:
        """Note a panel in flight, and give its ticket. `record` stands if the station dies."""
        unproven = record.model_copy(update={"verdict": Verdict.ERROR}).model_dump_json()
        with self.writing() as connection:
            row = insert(tickets).values(record=unproven).returning(tickets.c.id)
            ticket: int = connection.execute(row).scalar_one()
        return ticket

    def add(self, record: NewPanel, ticket: int | None = None) -> Panel:
        """Store a verdict and clear its ticket: both or neither."""
        row = {
            "part_id": record.part_id,
            "lot": record.lot,
            "origin": record.origin,
            "verdict": record.verdict.value,
            "started_us": microseconds(record.started_at),
            "record": record.model_dump_json(),
        }
        with self._writing:
            with self.writing() as connection:
                attempt = (connection.exec_driver_sql(_LAST_ATTEMPT, row).scalar() or 0) + 1
                panel_id = connection.execute(insert(panels), row | {"attempt": attempt}).lastrowid
                tallies.tally(connection, panel_id - 1)
                if ticket is not None:
                    connection.execute(delete(tickets).where(tickets.c.id == ticket))
            self.last_id = panel_id
        return Panel(id=panel_id, attempt=attempt, **dict(record))

    def recover(self) -> list[Panel]:
        """Store each panel that was in flight when the station died, as ERROR."""
        with self.reading() as connection:
            left = connection.execute(select(tickets).order_by(tickets.c.id)).all()
        return [self.add(NewPanel.model_validate_json(row.record), row.id) for row in left]

    def get(self, panel_id: int) -> Panel | None:
        return stored.panel() if (stored := self.stored(panel_id)) else None

    def stored(self, panel_id: int) -> Stored | None:
        return next(iter(self._read("WHERE id = ?", panel_id)), None)

    def after(self, panel_id: int, limit: int) -> list[Stored]:
        """The next panels, oldest first."""
        return self._read("WHERE id > ? ORDER BY id LIMIT ?", panel_id, limit)

    def page(self, search: Search) -> tuple[list[Stored], str | None]:
        """Panels, newest first, and the next page's cursor."""
        with self.reading() as connection:
            ids = find(connection, search)
        chosen = json.dumps(ids[: search.limit])
        items = self._read("WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id DESC", chosen)
        return items, str(items[-1].id) if len(ids) > len(items) else None

    def search(self, search: Search) -> Page:
        items, cursor = self.page(search)
        return Page(items=tuple(item.panel() for item in items), next=cursor)

    def verdicts(self, first_id: int, last_id: int) -> dict[int, tuple[Origin, Verdict]]:
        """Of the panels in this range, which includes both ends."""
        query = select(panels.c.id, panels.c.origin, panels.c.verdict)
        with self.reading() as connection:
            rows = connection.execute(query.where(panels.c.id.between(first_id, last_id)))
            return {row.id: (row.origin, Verdict(row.verdict)) for row in rows}

    def close(self) -> None:
        self.engine.dispose()

    def _read(self, clause: str, *values: int | str) -> list[Stored]:
        items, size = [], 0
        with (
            self.engine.connect() as connection,
            connection.exec_driver_sql(f"{_STORED} {clause}", values) as rows,
        ):
            for panel_id, attempt, record in rows:
                items.append(Stored(panel_id, _whole(panel_id, attempt, record)))
                if (size := size + len(record)) >= PAGE_BYTES:
                    break
        return items


@contextmanager
def reading_only(path: Path) -> Iterator[Engine]:
    """For a process beside the station's, which must neither upgrade nor hold up its database."""
    if not path.is_file():
        raise InputError(f"{path.parent} is not a station's data folder: it has no {path.name}")
    address = f"{path.resolve().as_uri()}?mode=ro"
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(address, uri=True))
    try:
        with engine.connect() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
        if found != FORMAT:
            raise (EarlierFormatError if found in (None, "1") else InputError)(
                f"{path} has format {found}, and this release reads format {FORMAT}; "
                "a station upgrades an earlier one when it starts"
            )
        yield engine
    except DBAPIError as error:
        raise InputError(f"{path} cannot be read: {error.orig}") from error
    finally:
        engine.dispose()


def _make_durable(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Else sqlite3 would run a migration's DDL outside BEGIN.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA journal_size_limit = {32 << 20}")  # A migration's log is large.


def _whole(panel_id: int, attempt: int, record: bytes) -> bytes:
    """With the fields that the table holds, and those that an earlier release did not write."""
    missing = b"".join(key + value + b"," for key, value in _DEFAULTS.items() if key not in record)
    return b'{"id":%d,"attempt":%d,%s%s' % (panel_id, attempt, missing, record[1:])
