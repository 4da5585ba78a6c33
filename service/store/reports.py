"""Yield and the Pareto, from the tallies. Only a quarter of an hour that is cut is read in full."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection

from inspection.records import Record
from inspection.results import Verdict
from service.panels import Origin
from service.shifts import Period
from service.store.search import LARGEST_ID, Span
from service.store.tables import QUARTER_US, microseconds


class Scope(Span):
    origin: Origin = Field("line", description="Origins are never counted together.")
    lot: str | None = Field(None, min_length=1)

    @property
    def edges_us(self) -> list[int]:
        since = max(microseconds(self.since), 0) if self.since else 0
        until = microseconds(self.until) if self.until else LARGEST_ID // QUARTER_US * QUARTER_US
        return [since, max(since, until)]


class ParetoScope(Scope):
    verdict: Verdict | None = None
    rescans: bool = Field(False, description="Whether attempts after a part's first count too.")


class Yield(Record):
    parts: int = Field(description="First attempts.")
    first_pass_yield: float | None = Field(description="The share of `parts` that was OK.")
    verdicts: dict[Verdict, int] = Field(description="Of first attempts.")
    rescans: dict[Verdict, int] = Field(description="Of later attempts.")


class GroupYield(Yield):
    name: str | None = Field(description="The period, in the plant's time, or the lot.")
    since: datetime | None = None
    until: datetime | None = None


class YieldReport(Record):
    total: Yield
    items: tuple[GroupYield, ...] = Field(description="Oldest first.")


class Bar(Record):
    kind: str
    found: int = Field(description="Defects or anomalies of this kind.")
    panels: int = Field(description="Panels with at least one.")
    share: float = Field(description="Of all that were found.")
    cumulative_share: float


class Pareto(Record):
    items: tuple[Bar, ...] = Field(description="The most frequent first.")


_Counts = dict[tuple[str, int], int]
"""Panels by verdict, and by whether they were rescans."""


def yield_by_period(connection: Connection, scope: Scope, periods: Sequence[Period]) -> YieldReport:
    """`periods` follow one another without a gap, and stand in for the scope's times."""
    counts: list[_Counts] = [defaultdict(int) for _ in periods]
    if periods:
        edges = [microseconds(periods[0].since), *(microseconds(p.until) for p in periods)]
        for index, verdict, rescan, panels, _ in _counted(
            connection, "panel", scope, edges, "verdict, rescan"
        ):
            counts[index][verdict, rescan] += panels
    items = (GroupYield(**_yield(c), **p._asdict()) for p, c in zip(periods, counts, strict=True))
    return YieldReport(total=_total(counts), items=tuple(items))


def yield_by_lot(connection: Connection, scope: Scope, most: int) -> YieldReport:
    """Lists the `most` lots that ran last. The total is of all."""
    counts: dict[str, _Counts] = defaultdict(lambda: defaultdict(int))
    last_ids: dict[str, int] = defaultdict(int)
    for _, lot, verdict, rescan, panels, last_id in _counted(
        connection, "panel", scope, scope.edges_us, "lot, verdict, rescan"
    ):
        counts[lot][verdict, rescan] += panels
        last_ids[lot] = max(last_ids[lot], last_id)
    lots = sorted(counts, key=last_ids.__getitem__)[-most:]
    items = (GroupYield(**_yield(counts[lot]), name=lot or None) for lot in lots)
    return YieldReport(total=_total(list(counts.values())), items=tuple(items))


def pareto(connection: Connection, scope: ParetoScope) -> Pareto:
    found: Counter[str] = Counter()
    panels: Counter[str] = Counter()
    for _, kind, verdict, rescan, with_one, count in _counted(
        connection, "finding", scope, scope.edges_us, "kind, verdict, rescan"
    ):
        if scope.verdict in (None, verdict) and (scope.rescans or not rescan):
            found[kind] += count
            panels[kind] += with_one
    kinds, total = sorted(found, key=lambda kind: (-found[kind], kind)), found.total()
    bars = (
        Bar(
            kind=kind,
            found=found[kind],
            panels=panels[kind],
            share=found[kind] / total,
            cumulative_share=so_far / total,
        )
        for kind, so_far in zip(kinds, accumulate(found[kind] for kind in kinds), strict=True)
    )
    return Pareto(items=tuple(bars))


_SUMS = {"panel": "sum(panels), max(last_id)", "finding": "sum(panels), sum(found)"}
_SINGLES = {  # Each panel as a tally of its own.
    "panel": "p.id AS last_id FROM panels AS p INDEXED BY panels_by_started_us",
    "finding": """kind, found FROM panels AS p INDEXED BY panels_by_started_us
        CROSS JOIN findings AS f ON f.id = p.id""",
}


def _counted(
    connection: Connection,
    table: Literal["panel", "finding"],
    scope: Scope,
    edges_us: Sequence[int],
    keys: str,
) -> Iterator[tuple[Any, ...]]:
    """Rows of: which span between two edges, the keys, and the table's two sums.

    A span and its keys may come more than once.
    """
    chosen = "origin = :origin" + ("" if scope.lot is None else " AND lot = :lot")
    singles = f"""(SELECT p.origin, coalesce(p.lot, '') AS lot, p.verdict, p.started_us,
        attempt > 1 AS rescan, 1 AS panels, {_SINGLES[table]})"""
    whole: list[list[int]] = []
    cut: list[list[int]] = []
    for index in range(len(edges_us) - 1):
        since, until = edges_us[index], edges_us[index + 1]
        first = min(-(-since // QUARTER_US) * QUARTER_US, until)
        end = max(until // QUARTER_US * QUARTER_US, first)
        whole.append([index, first // QUARTER_US, end // QUARTER_US])
        cut += ([index, a, b] for a, b in ((since, first), (end, until)) if a < b)
    for source, time, spans in (
        (f"{table}_tallies", "quarter", whole),
        (singles, "started_us", cut),
    ):
        query = f"""SELECT json_extract(value, '$[0]'), {keys}, {_SUMS[table]}
            FROM json_each(:spans) CROSS JOIN {source}
                ON {time} >= json_extract(value, '$[1]') AND {time} < json_extract(value, '$[2]')
            WHERE {chosen} GROUP BY 1, {keys}"""
        values = {"origin": scope.origin, "lot": scope.lot, "spans": json.dumps(spans)}
        yield from map(tuple, connection.exec_driver_sql(query, values).all())


def _yield(counts: _Counts) -> dict[str, Any]:
    first, later = ({v: counts.get((v, rescan), 0) for v in Verdict} for rescan in (0, 1))
    parts = sum(first.values())
    share = first[Verdict.OK] / parts if parts else None
    return {"parts": parts, "first_pass_yield": share, "verdicts": first, "rescans": later}


def _total(groups: Sequence[_Counts]) -> Yield:
    total: Counter[tuple[str, int]] = Counter()
    for counts in groups:
        total.update(counts)
    return Yield(**_yield(total))
