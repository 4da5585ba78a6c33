import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from inspection.records import InputError
from service.panels import NewPanel
from service.store.database import Database
from service.store.search import Search
from service.store.tables import metadata

# As format 1 stores it. Every later release must read it.
RECORD = """{"part_id": "A/1", "lot": "L", "origin": "line", "started_at": "2027-01-02T08:00:00Z",
"verdict": "NG", "reasons": ["r"], "seconds": 1.5, "defects": [{"kind": "line", "score": 0.9,
"box_xyxy": [1, 2, 30, 6], "length_px": 29.0, "width_px": 4.0, "length_mm": 0.55, "width_mm": 0.08,
"outlined": true}], "anomalies": [{"kind": "streak", "box_xyxy": [1, 2, 3, 4], "detail": "d"}],
"faults": [{"code": "deadline", "message": "m"}], "coverage": {"rows": 9, "tiles": 1,
"tiles_to_detector": 1, "rows_expected": 9, "tiles_expected": 1, "tiles_overflowed": 0,
"region_xyxy": [0, 0, 99, 9], "healthy": true}, "provenance": {"model": "m", "model_sha256": "a",
"recipe": "r", "recipe_sha256": "b", "backend": "openvino", "dense": false,
"simulated_camera": true, "simulated_model": true}, "finished_at": "2027-01-02T08:00:01.500000Z",
"crops_xyxy": [[0, 0, 70, 9]]}"""
PANEL = NewPanel.model_validate_json(RECORD)


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "100% ?.sqlite")) as database:
        for hour in range(7):
            changes = {"started_at": datetime(2027, 1, 2, hour, tzinfo=UTC), "lot": f"L{hour % 2}"}
            database.add(NewPanel(**dict(PANEL) | changes | {"verdict": "OK" if hour else "NG"}))
        yield database


def test_the_migrations_give_todays_tables_and_commits_reach_the_disk(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_record_comes_back_whole_after_a_restart(database, tmp_path):
    stored = database.add(PANEL)
    with closing(Database(tmp_path / "100% ?.sqlite")) as again:
        assert again.get(8) == stored
        assert again.get(8).model_dump(exclude={"id", "attempt"}) == PANEL.model_dump()
        assert again.get(9) is None


@pytest.mark.parametrize(
    ("search", "ids", "cursor"),
    [
        ({"limit": 3}, [7, 6, 5], "5"),
        ({"limit": 4, "cursor": "5"}, [4, 3, 2, 1], None),
        ({"lot": "L0", "verdict": "OK"}, [7, 5, 3], None),
        ({"since": "2027-01-02T10:00:00+08:00", "until": "2027-01-02T04:00:00"}, [4, 3], None),
        ({"part_id": "A/%"}, [], None),
    ],
)
def test_a_search_gives_the_newest_first(database, search, ids, cursor):
    page = database.search(Search(**search))
    assert ([panel.id for panel in page.items], page.next) == (ids, cursor)


def test_a_database_from_a_later_release_is_refused(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "100% ?.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(InputError, match="later release"):
        Database(tmp_path / "100% ?.sqlite")
