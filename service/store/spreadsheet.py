"""Panels and defects as CSV that a spreadsheet shows as it was written, and never runs."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

from service.store.database import Database
from service.store.search import Filters, Search
from service.store.summaries import summaries

Sheet = Literal["panels", "defects"]

_BATCH = 200
_COLUMNS = {
    sheet: f"id part_id lot sequence attempt origin verdict started_local started_utc {own} "
    "simulated_camera simulated_model"
    for sheet, own in {
        "panels": "seconds defect_count anomaly_count reason recipe model",
        "defects": "index kind score length_mm width_mm left top right bottom",
    }.items()
}
# Where a cell could start as a formula. Where the list separator is ";", one starts after each.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
# What a spreadsheet would turn into a number or a date, as it does 007, 1E5, 3-12 and MAR-1.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)"
_CONVERTED = re.compile(rf"(?=.*\d)(?:[\d\s.,:/%$()-]|(?<=[\d.])e[+-]?(?=\d)|{_MONTH})+", re.I)
_SAFE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")


def as_text(text: str) -> str:
    """With an apostrophe wherever a spreadsheet would take it for anything but text."""
    converted = _CONVERTED.fullmatch(text) and not _SAFE_NUMBER.fullmatch(text)
    guarded = _FORMULA.sub("'", text)
    if (converted or text.startswith("'")) and not _FORMULA.match(text):
        return f"'{guarded}"
    return guarded


def export(database: Database, sheet: Sheet, filters: Filters, zone: tzinfo) -> Iterator[bytes]:
    """Newest first, in small pieces. No transaction lasts from one piece to the next."""
    columns, cursor = _COLUMNS[sheet].split(), None
    yield "\ufeff".encode() + _lines([columns])  # Without the mark, Excel guesses a code page.
    while True:
        search = Search(**dict(filters), limit=_BATCH, cursor=cursor)
        rows: Iterable[dict[str, Any]]
        if sheet == "panels":
            brief, cursor = summaries(database, search)
            rows = map(json.loads, brief)
        else:
            whole, cursor = database.page(search)
            rows = (row for item in whole for row in _defects(json.loads(item.json), filters.kind))
        yield _lines(_cells(row, columns, zone) for row in rows)
        if cursor is None:
            return


def _defects(panel: dict[str, Any], kind: str | None) -> Iterator[dict[str, Any]]:
    for index, defect in enumerate(panel["defects"]):
        if kind in (None, defect["kind"]):
            box = dict(zip(("left", "top", "right", "bottom"), defect["box_xyxy"], strict=True))
            yield panel | panel["provenance"] | defect | box | {"index": index}


def _cells(row: dict[str, Any], columns: list[str], zone: tzinfo) -> Iterator[object]:
    started = datetime.fromisoformat(row["started_at"])
    times = {
        "started_local": f"{started.astimezone(zone):%Y-%m-%d %H:%M:%S}",
        "started_utc": f"{started.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z",
    }
    for name in columns:
        if name in times:
            yield times[name]
        else:
            yield as_text(value) if isinstance(value := row[name], str) else value


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()
