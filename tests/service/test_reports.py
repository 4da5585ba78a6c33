import csv
import io
import random
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice

import pytest
from pydantic import ValidationError

from service.shifts import Shifts
from service.store import reports
from service.store.database import Database
from service.store.search import Filters
from service.store.spreadsheet import as_text, export
from tests.service.sample_panels import PANEL, record


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "panels.sqlite")) as database:
        yield database


@pytest.mark.parametrize(
    ("settings", "unit", "since", "expected"),
    [
        (
            {"timezone": "Asia/Shanghai"},
            "shift",
            "2027-01-02T01:00+08:00",
            [("2027-01-01 night", "01 14:00", 8), ("2027-01-02 early", "01 22:00", 8)],
        ),
        ({}, "shift", "2027-03-28T00:00Z", [("2027-03-27 night", "27 21:00", 7)]),
        ({}, "shift", "2027-10-31T00:00Z", [("2027-10-30 night", "30 20:00", 9)]),
        ({}, "day", "2027-10-31T00:00Z", [("2027-10-30", "30 04:00", 25)]),
        (
            {},
            "hour",
            "2027-10-31T00:10Z",
            [("2027-10-31 02:00", "31 00:00", 1), ("2027-10-31 02:00", "31 01:00", 1)],
        ),
        (
            {"starts": {"a": "02:30", "b": "03:15"}},  # That night has no 02:30.
            "shift",
            "2027-03-28T01:00Z",
            [("2027-03-28 a", "28 01:00", 0.25), ("2027-03-28 b", "28 01:15", 23.25)],
        ),
        (
            {"timezone": "Asia/Kathmandu"},
            "hour",
            "2027-01-02T00:00Z",
            [("2027-01-02 05:00", "01 23:15", 1)],
        ),
    ],
)
def test_periods_follow_the_plants_wall_clock(settings, unit, since, expected):
    shifts = Shifts(**{"timezone": "Europe/Berlin"} | settings)
    periods = islice(shifts.periods(unit, datetime.fromisoformat(since)), len(expected))
    hour = timedelta(hours=1)
    assert [
        (p.name, f"{p.since:%d %H:%M}", (p.until - p.since) / hour) for p in periods
    ] == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timezone": "Shanghai"}, "not a time zone"),
        ({"timezone": "Asia"}, "not a time zone"),
        ({"starts": {"a": 6}}, "time of day"),
        ({"starts": {"a": "06:00+08:00"}}, "timezone"),
        ({"starts": {"a": "06:00", "b": "06:00"}}, "same time"),
    ],
)
def test_shifts_that_could_be_misread_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        Shifts(**settings)


def test_reports_agree_with_counting_each_panel_wherever_their_edges_fall(database):
    rng = random.Random(2)

    def some_time():
        return PANEL.started_at + timedelta(minutes=rng.randrange(180))

    panels = [
        database.add(
            record(
                rng.choice(["OK", "OK", "NG", "ERROR"]),
                some_time(),
                rng.choices(["point", "line"], k=rng.randrange(4)),
                part_id=str(rng.randrange(80)),
                lot=rng.choice([None, "L"]),
                origin=rng.choice(["line", "line", "upload"]),
            )
        )
        for _ in range(200)
    ]
    for _ in range(40):
        since, middle, until = sorted(some_time() for _ in range(3))
        scope = reports.ParetoScope(since=since, until=until, lot=rng.choice([None, "L"]))
        inside = [
            p
            for p in panels
            if p.origin == "line" and since <= p.started_at < until and scope.lot in (None, p.lot)
        ]
        firsts = [p for p in inside if p.attempt == 1]
        halves = [reports.Period("a", since, middle), reports.Period("b", middle, until)]
        with database.reading() as connection:
            timed = reports.yield_by_period(connection, scope, halves)
            lots = reports.yield_by_lot(connection, scope, 9)
            bars = reports.pareto(connection, scope).items
        assert timed.total == lots.total
        assert Counter(timed.total.verdicts) == Counter(p.verdict for p in firsts)
        assert sum(timed.total.rescans.values()) == len(inside) - len(firsts)
        assert timed.items[0].parts == sum(p.started_at < middle for p in firsts)
        assert Counter({i.name: i.parts for i in lots.items}) == Counter(p.lot for p in firsts)
        kinds = [[d.kind for d in p.defects] for p in firsts]
        assert {b.kind: b.found for b in bars} == Counter(k for one in kinds for k in one)
        assert {b.kind: b.panels for b in bars} == Counter(k for one in kinds for k in set(one))


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, text) for text in ("A-17", "SIM-3-1", "缺陷", "12345", "E5", "", "a, b", "May")),
        *((text, f"'{text}") for text in ("=1+1", "+A1", "-A1", "@SUM(1)", " =1", "\uff1d1", "'a")),
        *((text, f"'{text}") for text in ("007", "1E5", "3-12", "MAR-1", "1234567890123456", "-5")),
        ("a;=1+1", "a;'=1+1"),
        ("a\n=1+1", "a\n'=1+1"),
    ],
)
def test_text_stays_text_in_a_spreadsheet(text, cell):
    assert as_text(text) == cell


def test_an_export_has_every_row_once_and_tells_excel_its_encoding(database, monkeypatch):
    monkeypatch.setattr("service.store.spreadsheet._BATCH", 2)
    for number in range(5):
        database.add(record("NG", kinds=["划痕", "point"], part_id=f'=导光板,"{number}"'))

    def sheet(name, **filters):
        content = b"".join(
            export(database, name, Filters(**filters), Shifts(timezone="Asia/Shanghai").zone)
        )
        assert content.startswith(b"\xef\xbb\xbfid,")
        return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))

    rows = sheet("panels")
    assert [row["part_id"] for row in rows] == [f'\'=导光板,"{n}"' for n in (4, 3, 2, 1, 0)]
    assert (rows[0]["started_local"], rows[0]["defect_count"]) == ("2027-01-02 16:00:00", "2")
    assert len(sheet("defects")) == 10
    assert [(row["kind"], row["length_mm"]) for row in sheet("defects", kind="划痕")] == [
        ("划痕", "0.55")
    ] * 5
    assert sheet("panels", verdict="OK") == []
