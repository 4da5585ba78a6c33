import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from inspection.records import InputError
from service.store import reports
from service.store.database import PAGE_BYTES, Database, StoreError
from service.store.search import Search
from service.store.summaries import Summary, summaries
from service.store.tables import metadata
from tests.service.sample_panels import PANEL, RECORD, record

NAME = "100% ?.sqlite"
FORMAT_1 = """
PRAGMA journal_mode = WAL;
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num));
INSERT INTO alembic_version VALUES ('1');
CREATE TABLE panels (id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, part_id VARCHAR, lot VARCHAR,
    origin VARCHAR NOT NULL, verdict VARCHAR NOT NULL, started_us BIGINT NOT NULL,
    record TEXT NOT NULL);
CREATE INDEX panels_by_part_id ON panels (part_id);
CREATE INDEX panels_by_lot ON panels (lot);
CREATE INDEX panels_by_verdict ON panels (verdict);
CREATE INDEX panels_by_started_us ON panels (started_us);
"""


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / NAME)) as database:
        for hour in range(7):
            at = datetime(2027, 1, 2, hour, tzinfo=UTC)
            database.add(record("OK" if hour else "NG", at, lot=f"L{hour % 2}"))
        yield database


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_the_migrations_give_todays_tables_and_commits_reach_the_disk(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_format_1_database_opens_whole_and_is_counted_once(tmp_path):
    row = (
        f"INSERT INTO panels VALUES (NULL, 'A/1', 'L', 'line', 'NG', 1798876800000000, '{RECORD}');"
    )
    execute(tmp_path / NAME, FORMAT_1 + row * 2)
    Database(tmp_path / NAME).close()
    with closing(Database(tmp_path / NAME)) as database:
        for number in (1, 2):
            added = {"id": number, "attempt": number, "sequence": None}
            added |= {"grounds": [], "candidates": [], "candidates_from": None}
            assert json.loads(database.stored(number).json) == json.loads(RECORD) | added
        assert database.add(PANEL).attempt == 3
        found = database.search(Search(kind="streak", since="2027-01-02T08:00:00Z"))
        assert [panel.id for panel in found.items] == [3, 2, 1]
        with database.reading() as connection:
            total = reports.yield_by_lot(connection, reports.Scope(), 9).total
        assert (total.parts, total.rescans["NG"]) == (1, 2)


def test_a_migration_that_fails_leaves_format_1_as_it_was(tmp_path):
    execute(tmp_path / NAME, FORMAT_1 + "CREATE TABLE finding_tallies (in_the_way);")
    with pytest.raises(InputError, match="cannot be opened"):
        Database(tmp_path / NAME)
    execute(tmp_path / NAME, "DROP TABLE finding_tallies;")
    Database(tmp_path / NAME).close()


def test_a_record_comes_back_whole_after_a_restart(database, tmp_path):
    stored = database.add(PANEL)
    with closing(Database(tmp_path / NAME)) as again:
        assert again.get(8) == stored
        assert again.get(8).model_dump(exclude={"id", "attempt"}) == PANEL.model_dump()
        assert (again.get(9), again.last_id) == (None, 8)


def test_a_rescan_adds_an_attempt_and_changes_no_record(database):
    first = database.add(record("NG", part_id="A"))
    others = [{"part_id": "A", "origin": "upload"}, {"part_id": "A", "lot": "L"}, {}, {}]
    assert [database.add(record(**other)).attempt for other in others] == [1, 1, 1, 1]
    assert database.add(record(part_id="A")).attempt == 2
    assert database.get(first.id) == first


def test_a_panel_in_flight_is_error_after_a_crash_and_a_finished_one_is_not(database, tmp_path):
    database.add(record(part_id="done"), database.begin(record("ERROR", part_id="done")))
    ticket = database.begin(record("OK", part_id="flying", sequence=7))
    full = "CREATE TRIGGER t BEFORE DELETE ON tickets BEGIN SELECT RAISE(ABORT, 'full'); END;"
    execute(tmp_path / NAME, full)
    with pytest.raises(StoreError, match="full"):
        database.add(record(part_id="flying"), ticket)
    execute(tmp_path / NAME, "DROP TRIGGER t;")
    with closing(Database(tmp_path / NAME)) as again:
        (panel,) = again.recover()
        assert (panel.id, panel.part_id, panel.sequence, panel.verdict) == (9, "flying", 7, "ERROR")
        assert again.recover() == []


@pytest.mark.parametrize(
    ("search", "ids", "cursor"),
    [
        ({"limit": 3}, [7, 6, 5], "5"),
        ({"limit": 4, "cursor": "5"}, [4, 3, 2, 1], None),
        ({"lot": "L0", "verdict": "OK"}, [7, 5, 3], None),
        ({"since": "2027-01-02T10:00:00+08:00", "until": "2027-01-02T04:00:00"}, [4, 3], None),
        ({"part_id": "A/%"}, [], None),
        ({"cursor": "0"}, [], None),
    ],
)
def test_a_search_gives_the_newest_first(database, search, ids, cursor):
    page = database.search(Search(**search))
    assert ([panel.id for panel in page.items], page.next) == (ids, cursor)


def test_any_mix_of_filters_pages_through_all_that_match_though_the_clock_jumps(tmp_path):
    rng = random.Random(1)
    choices = {
        "part_id": ["A", "B"],
        "lot": ["L", "M"],
        "verdict": ["OK", "NG", "REVIEW", "ERROR"],
        "origin": ["line", "upload"],
    }

    def some_time():
        return PANEL.started_at + timedelta(minutes=rng.randrange(120))

    with closing(Database(tmp_path / NAME)) as database:
        panels = []
        for _ in range(120):
            labels = {name: rng.choice(values) for name, values in choices.items()}
            kinds = rng.choices(["point", "line"], k=rng.randrange(3))
            panels.insert(0, database.add(record(at=some_time(), kinds=kinds, **labels)))
        for _ in range(150):
            given = {name: rng.choice(values) for name, values in choices.items()}
            given |= {"kind": "line", "since": some_time(), "until": some_time()}
            given = {name: value for name, value in given.items() if rng.random() < 0.35}
            expected = [
                panel.id
                for panel in panels
                if all(getattr(panel, name) == given[name] for name in given.keys() & choices)
                and ("kind" not in given or any(d.kind == "line" for d in panel.defects))
                and given.get("since", panel.started_at) <= panel.started_at
                and ("until" not in given or panel.started_at < given["until"])
            ]
            items, cursor = database.page(Search(**given, limit=9))
            while cursor:
                more, cursor = database.page(Search(**given, limit=9, cursor=cursor))
                items += more
            assert [item.id for item in items] == expected, given


def test_a_page_of_filthy_panels_ends_early_but_their_summaries_are_small(database):
    for _ in range(12):
        database.add(record("NG", kinds=["point"] * 5000, part_id="filthy"))
    items, cursor = database.page(Search(part_id="filthy"))
    assert sum(len(item.json) for item in items[:-1]) < PAGE_BYTES
    assert len(items) + len(database.page(Search(part_id="filthy", cursor=cursor))[0]) == 12
    brief, cursor = summaries(database, Search(limit=2))
    summary = Summary.model_validate_json(brief[0], strict=True)
    assert (summary.id, summary.defect_count, summary.reason, cursor) == (19, 5000, "r", "18")


def test_a_database_from_a_later_release_is_refused(database, tmp_path):
    execute(tmp_path / NAME, "UPDATE alembic_version SET version_num = '999';")
    with pytest.raises(InputError, match="later release"):
        Database(tmp_path / NAME)
